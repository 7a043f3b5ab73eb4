//! The syntax of lists.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wasm_asyncify::parse_list;

use crate::support::seeds;

const NAMES: [&str; 12] = [
    "main",
    "sqlite3*",
    "add(int, int)",
    "std::map<int, std::pair<a, b>>::at(int const&)",
    "Key::operator<(Key const&, int) const",
    "Key::operator<",
    "Key::operator>(a, b)",
    "Ptr<a, b>::operator->()",
    "operator,(a, b)",
    "parse_operator",
    "<[T; 2] as core::ops::Fn<(A, B)>>::call::{{closure}}",
    "fn(a, b) -> c",
];

#[test]
fn any_names_come_back_however_they_are_separated() {
    seeds::check(2000, 0, |seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let names: Vec<_> =
            (0..random.random_range(0..6)).map(|_| *NAMES.choose(&mut random).unwrap()).collect();
        for (before, separator, after) in
            [("", ",", ""), (" ", " , ", ",\n"), ("\u{feff}\r\n", " \r\n\r\n\t", "\r\n")]
        {
            assert_eq!(parse_list(&format!("{before}{}{after}", names.join(separator))), names);
        }
        0
    });
}
