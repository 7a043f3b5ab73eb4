//! Finds the deepest stack that can be suspended, or a recursion that leaves it without bound.

use std::collections::VecDeque;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use super::Buffer;
use crate::Context;
use crate::ir::Callee;

/// An edge weighs what its caller keeps on the stack: its frame, or nothing for a tail call.
type Graph = DiGraph<Callee, u64>;

pub(super) fn buffer(context: &Context, frame_bytes: &[u32]) -> Buffer {
    let graph = graph(context, frame_bytes);
    let functions = |nodes: Vec<NodeIndex>| {
        nodes
            .into_iter()
            .filter_map(|node| if let Callee::Direct(function) = graph[node] { Some(function) } else { None })
            .collect()
    };
    // Callees come first. A component with no weight inside it is a loop of tail calls.
    let components = petgraph::algo::kosaraju_scc(&graph);
    let mut component_of = vec![0; graph.node_count()];
    let mut deepest = Vec::<(u64, Option<(NodeIndex, NodeIndex)>)>::new();
    for (component, nodes) in components.iter().enumerate() {
        nodes.iter().for_each(|node| component_of[node.index()] = component);
        let mut best = (0, None);
        for edge in nodes.iter().flat_map(|&node| graph.edges(node)) {
            match deepest.get(component_of[edge.target().index()]) {
                Some(&(below, _)) if below + edge.weight() > best.0 => {
                    best = (below + edge.weight(), Some((edge.source(), edge.target())))
                }
                None if *edge.weight() > 0 => {
                    return Buffer::Recursive {
                        functions: functions(path(&graph, edge.target(), edge.source())),
                    };
                }
                _ => {}
            }
        }
        deepest.push(best);
    }
    let (bytes, first) = deepest.iter().copied().max_by_key(|&(bytes, _)| bytes).unwrap_or_default();
    let edges = std::iter::successors(first, |&(_, callee)| deepest[component_of[callee.index()]].1);
    Buffer::Bounded { bytes, functions: functions(edges.map(|(caller, _)| caller).collect()) }
}

fn graph(context: &Context, frame_bytes: &[u32]) -> Graph {
    let analysis = context.analysis;
    let (mut graph, mut nodes) = (Graph::new(), FxHashMap::default());
    let mut connect = |from, to, bytes: u32| {
        let [from, to] =
            [from, to].map(|callee| *nodes.entry(callee).or_insert_with(|| graph.add_node(callee)));
        graph.add_edge(from, to, bytes.into());
    };
    for function in context.input.defined_functions().filter(|&function| analysis.is_instrumented(function)) {
        let summary = &analysis.summaries[function as usize];
        let pause = analysis.is_preempted(function).then_some(&Callee::Pause);
        for &callee in
            summary.calls.iter().chain(pause).filter(|&&callee| analysis.may_suspend(function, callee))
        {
            let is_tail = summary.only_tail_calls.binary_search(&callee).is_ok();
            let keeper = if is_tail { analysis.tail_calls.thunks.get(&callee) } else { Some(&function) };
            // A thunk for an indirect call keeps a frame only for a function from outside.
            let keeper = keeper.filter(|_| !is_tail || matches!(callee, Callee::Direct(_)));
            connect(
                Callee::Direct(function),
                callee,
                keeper.map_or(0, |&keeper| frame_bytes[keeper as usize]),
            );
        }
    }
    for (&callee, class) in &analysis.classes {
        let members = class.members.iter().filter(|&&member| analysis.is_instrumented(member));
        members.for_each(|&member| connect(callee, Callee::Direct(member), 0));
    }
    graph
}

/// The shortest path, which must exist.
fn path(graph: &Graph, from: NodeIndex, to: NodeIndex) -> Vec<NodeIndex> {
    let mut next = vec![None; graph.node_count()];
    let mut queue = VecDeque::from([to]);
    while let Some(node) = queue.pop_front() {
        for caller in graph.neighbors_directed(node, petgraph::Incoming) {
            if caller != to && next[caller.index()].is_none() {
                next[caller.index()] = Some(node);
                queue.push_back(caller);
            }
        }
    }
    std::iter::successors(Some(from), |node| next[node.index()]).collect()
}
