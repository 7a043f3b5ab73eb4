//! Runs a property on a few fixed seeds, or on fresh ones for as long as `MINUTES` says.
//! `SEED` repeats one seed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant, SystemTime};

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// `property` returns how many suspensions it saw. Together they must reach `least_suspensions`.
pub fn check(quick_seeds: u64, least_suspensions: u64, property: impl Fn(u64) -> u64) {
    if let Some(seed) = variable("SEED") {
        property(seed);
        return;
    }
    let deadline = variable("MINUTES").map(|minutes| Instant::now() + Duration::from_secs(minutes * 60));
    let seeds = match deadline {
        Some(_) => SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() << 24..u64::MAX,
        None => 0..quick_seeds,
    };
    let (mut count, mut suspensions, mut failed) = (0, 0, Vec::new());
    for seed in seeds.take_while(|_| deadline.is_none_or(|deadline| Instant::now() < deadline)) {
        count += 1;
        match catch_unwind(AssertUnwindSafe(|| property(seed))) {
            Ok(seen) => suspensions += seen,
            Err(_) => {
                eprintln!("repeat with SEED={seed}");
                failed.push(seed);
            }
        }
        if failed.len() == 10 {
            break;
        }
    }
    println!("{count} seeds, {suspensions} suspensions");
    assert!(failed.is_empty(), "failed seeds: {failed:?}");
    assert!(suspensions >= least_suspensions, "only {suspensions} suspensions");
}
