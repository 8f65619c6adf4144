// Counts words on several threads, one of which panics.
use std::collections::BTreeMap;
use std::thread;

#[inline(never)]
fn tally(seed: u64) -> usize {
    assert!(seed != 3);
    let mut counts = BTreeMap::new();
    for step in 0..2000u64 {
        *counts.entry(format!("{}", step * seed % 97)).or_insert(0) += 1;
    }
    counts.len()
}

fn main() {
    std::panic::set_hook(Box::new(|_| ()));
    let threads: Vec<_> = (0..5).map(|seed| thread::spawn(move || tally(seed))).collect();
    for each in threads {
        println!("{:?}", each.join().ok());
    }
}
