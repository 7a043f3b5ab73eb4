//! include/asyncify_coroutine.h. emscripten.rs has its C++ exceptions.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wasm_asyncify::Options;
use wasm_asyncify::host::{Resume, Step, Value};

use crate::host::{answer, guest};
use crate::support::clang::{BARE, WASI};
use crate::support::folder::Folder;
use crate::support::seeds;

fn statements(random: &mut SmallRng, depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..random.random_range(1..4) {
        let (slot, n) = (random.random_range(0..2), random.random_range(0..9));
        text += &match random.random_range(0..if depth == 0 { 6 } else { 9 }) {
            0 | 1 => format!("a = a * 3 + yield(self, b + {n});"),
            2 => format!("on_stack[{slot}] += b; see(on_stack[0] ^ a);"),
            3 | 4 => format!("b += next(&slots[{slot}], a + {n}, on_stack[{slot}]);"),
            5 => {
                format!("if (a % 3 == 0) {{ asyncify_coroutine_destroy(slots[{slot}]); slots[{slot}] = 0; }}")
            }
            6 | 7 => {
                format!("for (int i = 0; i < {}; i++) {{ {} b += i; }}", n % 4, statements(random, depth - 1))
            }
            _ => format!(
                "if (b & 1) {{ {} }} else {{ {} }}",
                statements(random, depth - 1),
                statements(random, depth - 1)
            ),
        };
    }
    text
}

#[test]
fn random_generators_agree_with_their_native_builds() {
    seeds::check(12, 500, |seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut source = String::from("#include \"generators.h\"\n");
        source.extend((0..4).map(|index| format!("GENERATOR(g{index}, {})\n", statements(&mut random, 3))));
        let folder = Folder::with(&[("random.c", source.as_bytes())]);
        folder.add("generators.h").clang("random.c -o native");
        let level = ["-O0", "-O1", "-O2", "-O3 -flto", "-Os", "-Oz"][seed as usize % 6];
        let language = ["c", "c++ -fno-exceptions"][seed as usize / 6 % 2];
        folder.clang(&format!("{WASI} {level} -x {language} random.c -o random.wasm"));
        let expected = folder.run(folder.path("native"), "");
        assert_eq!(
            folder.run_rewritten("random.wasm", ["", "--ignore-imports"][seed as usize % 2]),
            expected
        );
        expected.matches("switch").count() as u64
    });
}

fn compiled(level: &str) -> Vec<u8> {
    let folder = Folder::with(&[]);
    folder.add("coroutine_host.c").clang(&format!("{BARE} {level} coroutine_host.c -o guest.wasm"));
    folder.read("guest.wasm")
}

#[test]
fn an_import_suspends_the_whole_task_from_inside_nested_coroutines() {
    for level in ["-O0", "-O2"] {
        let mut guest = guest(compiled(level), &Options::default());
        let mut steps = [10, 20, 30].map(|first| guest.start("sum_of_three", &[first.into()]).unwrap());
        for _ in 0..3 {
            steps = steps.map(|step| {
                let Step::Suspended(task) = step else { panic!("it ended early") };
                guest.resume(task, Resume::With(vec![Value::I32(answer(&guest, task))])).unwrap()
            });
        }
        assert_eq!(format!("{steps:?}"), "[Done([I32(66)]), Done([I32(126)]), Done([I32(186)])]");
    }
}

#[test]
fn misuse_is_a_named_trap() {
    let traps = [
        (1024, 4, "trap_buffer_overflow"),
        (100, 256, "trap_coroutine_stack_overflow"),
        (1024, 256, "trap_coroutine_in_wrong_state"),
    ];
    for (stack, buffer, name) in traps {
        let error = guest(compiled("-O2"), &Options::default())
            .start("misuse", &[stack.into(), buffer.into()])
            .unwrap_err();
        assert!(format!("{error:?}").contains(name), "{error:?}");
    }
}
