//! Runs a command to its end, and measures the most memory that it, or any one of its descendants, had.

use std::io;
use std::process::{Command, Output};

pub struct Measured {
    pub output: Output,
    pub peak: Peak,
}

#[derive(Clone, Copy)]
pub enum Peak {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux is asked"))]
    Exactly(u64),
    /// Linux starts a child's peak at its parent's, so a smaller one cannot be seen.
    AtMost(u64),
}

#[cfg(not(target_os = "linux"))]
pub fn run(command: &mut Command) -> io::Result<Measured> {
    Ok(Measured { output: command.output()?, peak: Peak::AtMost(u64::MAX) })
}

#[cfg(target_os = "linux")]
pub fn run(command: &mut Command) -> io::Result<Measured> {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{ExitStatus, Stdio};

    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // SAFETY: all zeros are a valid `rusage`.
    let mut own_usage: libc::rusage = unsafe { std::mem::zeroed() };
    let mut usage = own_usage;
    // SAFETY: the call only writes the value.
    unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut own_usage) };

    // Both pipes are read at once, or the child could wait for ever on the one that is full.
    let stderr_pipe = child.stderr.take();
    let (stdout, stderr) = std::thread::scope(|scope| {
        let stderr = std::thread::Builder::new().spawn_scoped(scope, || read_all(stderr_pipe));
        let stdout = read_all(child.stdout.take());
        (stdout, stderr.and_then(|reader| reader.join().expect("reading does not panic")))
    });

    let mut status = 0;
    // SAFETY: nothing else waits for this child, and the call only writes the two values.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let bytes = usage.ru_maxrss as u64 * 1024;
    let peak = if usage.ru_maxrss > own_usage.ru_maxrss { Peak::Exactly(bytes) } else { Peak::AtMost(bytes) };
    Ok(Measured { output: Output { status: ExitStatus::from_raw(status), stdout: stdout?, stderr: stderr? }, peak })
}

#[cfg(target_os = "linux")]
fn read_all(pipe: Option<impl io::Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
    Ok(bytes)
}
