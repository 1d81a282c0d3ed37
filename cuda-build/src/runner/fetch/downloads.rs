//! Downloads files side by side into the cache, tries each again after a passing failure, and shows the progress.

use super::failure::Failure;
use super::http::{Client, Destination, Setback};
use super::pin::Pin;
use super::place::Url;
use crate::base::error::Error;
use crate::base::files::new_sibling;
use crate::base::size::in_megabytes;
use crate::base::sync::lock;
use crate::runner::cache::Cache;
use crate::runner::terminal;
use std::collections::HashMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

const MOST_AT_ONCE: usize = 8;
/// It doubles with each attempt, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

struct Downloader<'a> {
    cache: &'a Cache,
    client: &'a Client,
    retries: u32,
    received_bytes: AtomicU64,
    /// A failure after which the files that wait are not tried, because each would take as long to fail.
    last_straw: OnceLock<Failure>,
}

pub fn run(
    cache: &Cache,
    client: &Client,
    files: &[(Pin, Url)],
    retries: u32,
    owner: &str,
) -> HashMap<Pin, Result<File, Failure>> {
    let downloader =
        Downloader { cache, client, retries, received_bytes: AtomicU64::new(0), last_straw: OnceLock::new() };
    let total = in_megabytes(files.iter().fold(0, |total, (pin, _)| pin.size.saturating_add(total)));
    terminal::show("Downloading", &format!("{total} of prepared code for {owner}"));

    let waiting = Mutex::new(files.iter());
    let next = || lock(&waiting).next();
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; MOST_AT_ONCE.min(files.len())] {
            let (downloader, next) = (&downloader, &next);
            scope.spawn(move || {
                while let Some((pin, url)) = next() {
                    let _ = sender.send((*pin, downloader.download(pin, url)));
                }
            });
        }
        let mut outcomes = HashMap::new();
        loop {
            match receiver.recv_timeout(PROGRESS_INTERVAL) {
                Ok((pin, outcome)) => _ = outcomes.insert(pin, outcome),
                Err(RecvTimeoutError::Timeout) => {
                    let received = in_megabytes(downloader.received_bytes.load(Ordering::Relaxed));
                    terminal::show("Downloaded", &format!("{received} of {total} for {owner}"));
                }
                Err(RecvTimeoutError::Disconnected) => return outcomes,
            }
        }
    })
}

impl Downloader<'_> {
    fn download(&self, pin: &Pin, url: &Url) -> Result<File, Failure> {
        if let Some(failure) = self.last_straw.get() {
            return Err(failure.clone());
        }
        let reservation = self.cache.reserve(pin.blake3.0)?;
        // Another build may have downloaded it while we waited.
        if let Some(file) = pin.in_cache(self.cache) {
            return Ok(file);
        }
        let mut attempt = 0;
        loop {
            let failure = match self.attempt(pin, url, &reservation.path) {
                Ok(file) => return Ok(file),
                Err(Setback::Passing(_)) if attempt < self.retries => {
                    thread::sleep(FIRST_PAUSE.saturating_mul(2u32.saturating_pow(attempt)).min(LONGEST_PAUSE));
                    attempt += 1;
                    continue;
                }
                Err(Setback::Passing(why)) => Failure::Unavailable(why),
                Err(Setback::Lasting(failure @ Failure::Fatal(_))) => failure,
                Err(Setback::Lasting(failure)) => return Err(failure),
            };
            let _ = self.last_straw.set(failure.clone());
            return Err(failure);
        }
    }

    fn attempt(&self, pin: &Pin, url: &Url, path: &std::path::Path) -> Result<File, Setback> {
        let unwritable = |error| Setback::Lasting(Error::io("write", path)(error).into());
        let mut partial = new_sibling(path).map_err(unwritable)?;
        let mut received = 0;
        let progress = &mut |bytes| {
            received += bytes;
            self.received_bytes.fetch_add(bytes, Ordering::Relaxed);
        };
        let outcome = self.client.get(url, pin, Destination { file: partial.as_file_mut(), path, progress });
        outcome.inspect_err(|_| _ = self.received_bytes.fetch_sub(received, Ordering::Relaxed))?;
        partial.persist(path).map_err(|failure| unwritable(failure.error))
    }
}
