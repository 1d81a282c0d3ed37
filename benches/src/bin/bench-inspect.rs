//! Listing a large library. Usage: `bench-inspect LIBRARY ROUNDS`, with cargo-fatbin and cuobjdump on PATH.

use cuda_benches::{Samples, again, alternate, print_usage, read_usage, report};
use std::process::{Command, Stdio};

const ROWS: [(&str, [&str; 2]); 2] = [
    ("entries", ["cargo-fatbin fatbin inspect --no-kernels", "cuobjdump -all -lelf -lptx"]),
    ("kernels", ["cargo-fatbin fatbin inspect", "cuobjdump -all -res-usage"]),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--one", library, program, args @ ..] => {
            print_usage(Command::new(program).args(args).arg(library).stdout(Stdio::null()));
        }
        [library, rounds] => compare(library, rounds.parse().expect("a number of rounds")),
        _ => eprintln!("usage: bench-inspect LIBRARY ROUNDS"),
    }
}

fn compare(library: &str, rounds: usize) {
    for (what, commands) in ROWS {
        let mut memory = [Samples::default(), Samples::default()];
        let [ours, peer] = alternate(rounds, |side| {
            let usage = read_usage(again(&["--one", library]).args(commands[side].split(' ')));
            memory[side].0.push(usage.peak_mib);
            usage.wall * 1e3
        });
        report(&format!("{what}, time"), "ms", &ours, (commands[1], &peer));
        report(&format!("{what}, memory"), "MiB", &memory[0], (commands[1], &memory[1]));
    }
}
