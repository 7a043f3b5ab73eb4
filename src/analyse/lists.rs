//! Matches the user's lists against the module's imports and functions.

use rustc_hash::FxHashMap;
use wasmparser::ExternalKind;

use crate::description::import_name;
use crate::error::describe_function;
use crate::read::Input;
use crate::{Error, Options, Result, Warning};

type Wildcard = wildmatch::WildMatchPattern<'*', '\0'>;

/// Finding the nearest name takes a pass over all names, so a wholly wrong list gets only a few.
const SUGGESTIONS: usize = 20;
/// How much of a name is compared when looking for the nearest.
const COMPARED_CHARS: usize = 100;

/// For each function, whether each list picks it.
pub(super) struct Lists {
    pub suspending_imports: Vec<bool>,
    /// Picked by the add-list or the only-list.
    pub listed: Vec<bool>,
    /// Picked by the remove-list, or left out of the only-list.
    pub excluded: Vec<bool>,
}

impl Lists {
    pub fn new(
        input: &Input,
        names: &[Option<String>],
        options: &Options,
        warnings: &mut Vec<Warning>,
    ) -> Result<Lists> {
        if options.only.is_some() && !(options.add.is_empty() && options.remove.is_empty()) {
            return Err(Error::Options("the only list cannot be used with the add or remove list".into()));
        }
        let count = input.functions.len();
        let qualified: Vec<_> =
            input.function_imports().map(|import| import_name(import.module, import.name)).collect();
        let suspending_imports = match &options.imports {
            None => vec![true; count],
            Some(patterns) => {
                let imports = Candidates::new(qualified.iter().map(String::as_str).zip(0..), count);
                imports.pick("imports", patterns, |_| Ok(None), warnings)?
            }
        };

        let mut pick = |list, patterns: &[String]| {
            if patterns.is_empty() {
                return Ok(vec![false; count]);
            }
            let otherwise = |pattern: &str| by_index(input, names, &qualified, list, pattern);
            Candidates::functions(input, names).pick(list, patterns, otherwise, warnings)
        };
        let (listed, excluded) = match &options.only {
            Some(only) => {
                let listed = pick("only", only)?;
                let excluded = listed.iter().map(|listed| !listed).collect();
                (listed, excluded)
            }
            None => (pick("add", &options.add)?, pick("remove", &options.remove)?),
        };
        if let Some(function) = (0..count).find(|&function| listed[function] && excluded[function]) {
            let function = describe_function(function as u32, names[function].as_deref());
            return Err(Error::Options(format!("{function} is in both the add and the remove list")));
        }
        Ok(Lists { suspending_imports, listed, excluded })
    }
}

/// What a pattern that names no defined function means: an index, a mistake, or nothing.
fn by_index(
    input: &Input,
    names: &[Option<String>],
    imports: &[String],
    list: &str,
    pattern: &str,
) -> Result<Option<u32>> {
    let index = pattern.parse::<u32>().ok();
    let is_import = |(function, qualified): (u32, &String)| {
        index == Some(function)
            || qualified == pattern
            || names[function as usize].as_deref() == Some(pattern)
    };
    if (0..).zip(imports).any(is_import) {
        let advice = "imports belong in the imports list";
        return Err(Error::Options(format!("{pattern:?} in the {list} list is an import: {advice}")));
    }
    Ok(index.filter(|index| input.defined_functions().contains(index)))
}

struct Candidates<'a> {
    all: Vec<(&'a str, u32)>,
    by_name: FxHashMap<&'a str, Vec<u32>>,
    function_count: usize,
}

impl<'a> Candidates<'a> {
    fn new(all: impl Iterator<Item = (&'a str, u32)>, function_count: usize) -> Self {
        let all: Vec<_> = all.collect();
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for &(name, function) in &all {
            by_name.entry(name).or_default().push(function);
        }
        Candidates { all, by_name, function_count }
    }

    fn functions(input: &Input<'a>, names: &'a [Option<String>]) -> Self {
        // A nameless function is listed as "", which only a lone `*` matches.
        let named = names.iter().map(|name| name.as_deref().unwrap_or_default()).zip(0..);
        let exports = input.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        let all = named.chain(exports.map(|export| (export.name, export.index)));
        Self::new(all.filter(|(_, function)| input.defined_functions().contains(function)), names.len())
    }

    fn pick(
        &self,
        list: &'static str,
        patterns: &[String],
        otherwise: impl Fn(&str) -> Result<Option<u32>>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<bool>> {
        let mut picked = vec![false; self.function_count];
        for pattern in patterns {
            let mut functions = self.matching(pattern);
            if functions.is_empty() {
                functions.extend(otherwise(pattern)?);
            }
            if functions.is_empty() {
                let nearest = (warnings.len() < SUGGESTIONS).then(|| self.nearest(pattern)).flatten();
                warnings.push(Warning::Unmatched { list, pattern: pattern.clone(), nearest });
            }
            functions.into_iter().for_each(|function| picked[function as usize] = true);
        }
        Ok(picked)
    }

    fn matching(&self, pattern: &str) -> Vec<u32> {
        let Some((prefix, _)) = pattern.split_once('*') else {
            return self.by_name.get(pattern).cloned().unwrap_or_default();
        };
        let wildcard = Wildcard::new(pattern);
        let matches = |name: &str| name.starts_with(prefix) && wildcard.matches(name);
        self.all.iter().filter(|(name, _)| matches(name)).map(|&(_, function)| function).collect()
    }

    fn nearest(&self, pattern: &str) -> Option<String> {
        let shorten = |text: &str| text.chars().take(COMPARED_CHARS).collect::<String>();
        let wanted = shorten(pattern);
        // Beyond this many edits, a name is no longer a plausible misspelling.
        let mut least = wanted.len() / 2 + 2;
        let mut nearest = None;
        for &(name, _) in self.all.iter().filter(|(name, _)| !name.is_empty()) {
            if name.len().abs_diff(pattern.len()) < least {
                let distance = strsim::levenshtein(&shorten(name), &wanted);
                if distance < least {
                    (least, nearest) = (distance, Some(name));
                }
            }
        }
        // A name that lacks its module or its parameters is many edits from the right one.
        let containing = || self.all.iter().map(|&(name, _)| name).find(|name| name.contains(pattern));
        nearest.or_else(containing).map(String::from)
    }
}
