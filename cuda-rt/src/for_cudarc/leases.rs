//! Keeps a context alive for as long as the program holds one of cudarc's functions in it.
//!
//! cudarc unloads a module with its last function, so the bundle must keep the module. If that module held the context, the
//! context could never end. So it only borrows it, and a lease holds it instead. cudarc does not say when a function is dropped,
//! so a thread looks for leases that can end. It runs only while there is one.

use crate::error::{Error, ErrorKind, Result};
use crate::sync::unpoisoned;
use cudarc::driver::{CudaContext, CudaModule};
use std::ffi::c_int;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(100);

struct Lease {
    /// The bundle has one hold on it, and each function another.
    module: Weak<CudaModule>,
    ctx: Arc<CudaContext>,
}

struct Leases {
    all: Vec<Lease>,
    is_watched: bool,
    /// The driver takes itself down then, and no context may end at the same time.
    is_process_ending: bool,
}

static LEASES: Mutex<Leases> = Mutex::new(Leases { all: Vec::new(), is_watched: false, is_process_ending: false });

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Holds `ctx` until `module` has no function. It must have one now.
pub fn start(module: &Arc<CudaModule>, ctx: &Arc<CudaContext>) -> Result<()> {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| _ = atexit(stop));

    let mut leases = unpoisoned(LEASES.lock());
    if !leases.all.iter().any(|lease| lease.module.as_ptr() == Arc::as_ptr(module) && Arc::ptr_eq(&lease.ctx, ctx)) {
        leases.all.push(Lease { module: Arc::downgrade(module), ctx: ctx.clone() });
    }
    if !leases.is_watched {
        let thread = std::thread::Builder::new().name("cuda-rt leases".to_owned()).spawn(watch);
        thread.map_err(|error| Error::new(ErrorKind::Limit, format_args!("cannot start a thread: {error}")))?;
        leases.is_watched = true;
    }
    Ok(())
}

/// Lets go of each context in which the program holds no function.
pub fn end_unused() {
    unpoisoned(LEASES.lock()).end_unused();
}

impl Leases {
    fn end_unused(&mut self) {
        if !self.is_process_ending {
            self.all.retain(|lease| lease.module.strong_count() > 1);
        }
    }
}

fn watch() {
    loop {
        std::thread::sleep(INTERVAL);
        let mut leases = unpoisoned(LEASES.lock());
        leases.end_unused();
        if leases.all.is_empty() {
            leases.is_watched = false;
            return;
        }
    }
}

extern "C" fn stop() {
    unpoisoned(LEASES.lock()).is_process_ending = true;
}
