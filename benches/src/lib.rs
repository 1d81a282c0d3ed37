//! What the benchmarks share: running both sides in turn, and reporting the ratio.

pub mod checkout;
pub mod launches;

use std::process::Command;
use std::time::Instant;

/// Measurements of one thing, in the order of their rounds.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// The median between the least and the greatest or, of many samples, between the quartiles.
    fn spread(&self) -> [f64; 3] {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let outliers = if last >= 100 { last / 4 } else { 0 };
        [sorted[outliers], (sorted[last / 2] + sorted[last.div_ceil(2)]) / 2.0, sorted[last - outliers]]
    }

    /// The median, and in brackets the range.
    pub fn show(&self, digits: usize) -> String {
        let [least, median, greatest] = self.spread();
        format!("{median:.digits$} [{least:.digits$}, {greatest:.digits$}]")
    }
}

/// Prints both sides, and the ratio within each round.
pub fn report(what: &str, unit: &str, ours: &Samples, (peer, theirs): (&str, &Samples)) {
    let ratios = Samples(ours.0.iter().zip(&theirs.0).map(|(ours, theirs)| ours / theirs).collect());
    let rounds = ratios.0.len();
    println!(
        "{what}: {} of {peer}; {} against {} {unit}; {rounds} rounds",
        ratios.show(4),
        ours.show(2),
        theirs.show(2)
    );
}

/// Measures each side once in every round, starting each round with the next side.
pub fn alternate<const N: usize>(rounds: usize, mut measure: impl FnMut(usize) -> f64) -> [Samples; N] {
    let mut samples = std::array::from_fn(|_| Samples::default());
    for side in (0..rounds).flat_map(|round| (0..N).map(move |turn| (round + turn) % N)) {
        samples[side].0.push(measure(side));
    }
    samples
}

/// What child processes used.
#[derive(Clone, Copy)]
pub struct Usage {
    /// Seconds from start to end.
    pub wall: f64,
    /// Seconds of user and system time.
    pub cpu: f64,
    /// The most resident memory of any one process that has ended so far, in MiB.
    pub peak_mib: f64,
}

/// Times `work`, which runs child processes and waits for them.
pub fn timed(work: impl FnOnce()) -> Usage {
    let children = || {
        // SAFETY: zero is a valid `rusage`, and the call only fills it.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        (seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss as f64 / 1024.0)
    };
    let (before, start) = (children().0, Instant::now());
    work();
    let (wall, (after, peak_mib)) = (start.elapsed().as_secs_f64(), children());
    Usage { wall, cpu: after - before, peak_mib }
}

/// Runs `command`, and prints what it used for [`read_usage`].
pub fn print_usage(command: &mut Command) {
    let Usage { wall, cpu, peak_mib } = timed(|| drop(run(command)));
    println!("{wall} {cpu} {peak_mib}");
}

/// Runs a program that calls [`print_usage`]. In a process of its own, the peak is that one command's.
pub fn read_usage(program: &mut Command) -> Usage {
    let numbers: Vec<f64> = run(program).split_whitespace().map(|number| number.parse().unwrap()).collect();
    let [wall, cpu, peak_mib] = numbers.try_into().unwrap();
    Usage { wall, cpu, peak_mib }
}

/// Runs a command that must succeed, and returns its output.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}{}", String::from_utf8_lossy(&output.stderr));
    text
}

/// This program again, with these arguments.
pub fn again(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(args);
    command
}
