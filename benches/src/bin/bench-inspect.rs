//! Listing a large library. Usage: `bench-inspect LIBRARY ROUNDS`, with cargo-fatbin and cuobjdump on PATH.

use cuda_benches::{Samples, again, alternate, report, run, timed};
use std::process::{Command, Stdio};

const ROWS: [(&str, [&str; 2]); 2] = [
    ("entries", ["cargo-fatbin fatbin inspect --no-kernels", "cuobjdump -all -lelf -lptx"]),
    ("kernels", ["cargo-fatbin fatbin inspect", "cuobjdump -all -res-usage"]),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // In a process of its own, so that the peak is this command's.
        ["--one", library, program, args @ ..] => {
            let usage = timed(|| drop(run(Command::new(program).args(args).arg(library).stdout(Stdio::null()))));
            println!("{} {}", usage.wall * 1e3, usage.peak_mib);
        }
        [library, rounds] => compare(library, rounds.parse().expect("a number of rounds")),
        _ => eprintln!("usage: bench-inspect LIBRARY ROUNDS"),
    }
}

fn compare(library: &str, rounds: usize) {
    for (what, commands) in ROWS {
        let mut memory = [Samples::default(), Samples::default()];
        let [ours, peer] = alternate(rounds, |side| {
            let output = run(again(&["--one", library]).args(commands[side].split(' ')));
            let (wall, peak) = output.trim().split_once(' ').unwrap();
            memory[side].0.push(peak.parse().unwrap());
            wall.parse().unwrap()
        });
        report(&format!("{what}, time"), "ms", &ours, (commands[1], &peer));
        report(&format!("{what}, memory"), "MiB", &memory[0], (commands[1], &memory[1]));
    }
}
