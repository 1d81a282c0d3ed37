//! The right to keep one core busy, which Cargo hands out through its jobserver.
//!
//! A build script starts with one token of its own, and asks the jobserver for more. Without a jobserver, it owns one for
//! each job that it may run.

use crate::base::env;
use jobserver::{Acquired, Client, HelperThread};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

static JOBSERVER: LazyLock<Option<Client>> = LazyLock::new(|| {
    // SAFETY: Cargo hands the jobserver's descriptors to build scripts, and `true` has them checked to be pipes.
    unsafe { Client::from_env_ext(true) }.client.ok()
});

/// How many of this process's own tokens are not in use. Builds on several threads of one script share them.
static OWN_TOKENS: LazyLock<AtomicUsize> =
    LazyLock::new(|| AtomicUsize::new(if JOBSERVER.is_some() { 1 } else { limit() }));

/// The most tokens that can ever be held at once.
pub fn limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let from_cargo = env::unwatched("NUM_JOBS").and_then(|jobs| jobs.parse().ok());
        from_cargo.unwrap_or(cores).max(1)
    });
    *LIMIT
}

/// Dropping it gives it back.
pub struct Token {
    /// `None` for one of this process's own.
    from_jobserver: Option<Acquired>,
}

impl Token {
    fn take_own() -> Option<Self> {
        OWN_TOKENS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |count| count.checked_sub(1)).ok()?;
        Some(Self { from_jobserver: None })
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        if self.from_jobserver.is_none() {
            OWN_TOKENS.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// The right to keep tokens idle until there are enough for one job. Dropping it gives it back.
///
/// One scheduler of the process has it at a time. Two could otherwise hold one token each, and wait for the other's.
pub struct Gathering(());

static IS_GATHERING: AtomicBool = AtomicBool::new(false);

impl Gathering {
    /// Takes the right, unless another scheduler has it.
    pub fn begin() -> Option<Self> {
        let was_taken = IS_GATHERING.swap(true, Ordering::Relaxed);
        if was_taken { None } else { Some(Self(())) }
    }
}

impl Drop for Gathering {
    fn drop(&mut self) {
        IS_GATHERING.store(false, Ordering::Relaxed);
    }
}

/// The tokens that one scheduler holds for the jobs that wait.
pub struct Tokens {
    pub free: Vec<Token>,
    /// How many were asked of the jobserver and have not arrived.
    pub requested: usize,
    /// The thread that waits for the jobserver.
    helper: Option<HelperThread>,
}

impl Tokens {
    /// `on_arrival` gets each token from the jobserver, on another thread. It must pass it on to [`receive`](Self::receive).
    pub fn new(on_arrival: impl Fn(Token) + Send + 'static) -> Self {
        // After an error the request stays counted, so a broken jobserver is not asked for ever.
        let deliver = move |acquired: std::io::Result<Acquired>| {
            if let Ok(acquired) = acquired {
                on_arrival(Token { from_jobserver: Some(acquired) });
            }
        };
        let helper = JOBSERVER.clone().and_then(|client| client.into_helper_thread(deliver).ok());
        Self { free: Vec::new(), requested: 0, helper }
    }

    pub fn receive(&mut self, token: Token) {
        self.requested -= 1;
        self.free.push(token);
    }

    /// Works towards having `wanted` free tokens: takes or asks for more, or gives back those that other crates could use.
    pub fn adjust_to(&mut self, wanted: usize) {
        let wanted = wanted.min(limit());
        while self.free.len() < wanted
            && let Some(token) = Token::take_own()
        {
            self.free.push(token);
        }
        if let Some(helper) = &self.helper {
            while self.free.len() + self.requested < wanted {
                helper.request_token();
                self.requested += 1;
            }
        }
        self.free.sort_by_key(|token| token.from_jobserver.is_some());
        self.free.truncate(wanted);
    }
}
