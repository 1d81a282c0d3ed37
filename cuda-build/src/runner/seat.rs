//! Lets the job on this thread give up its cores while it waits for something else, and get one again.
//!
//! A thread that runs no job has no seat, and is never held back.

use std::cell::RefCell;
use std::sync::mpsc;

/// Work that the scheduler is to run as a job, before all others.
pub(super) type Placeholder = Box<dyn FnOnce() + Send>;

struct Seat {
    /// Dropping it frees the cores.
    cores: Option<Box<dyn Send>>,
    ask: Box<dyn Fn(Placeholder)>,
}

thread_local! {
    static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

/// Runs a job that starts with these cores, and frees what it has at its end.
pub(super) fn occupy<T>(
    cores: Box<dyn Send>,
    ask: Box<dyn Fn(Placeholder)>,
    job: impl FnOnce() -> T,
) -> (T, impl Sized) {
    SEAT.set(Some(Seat { cores: Some(cores), ask }));
    (job(), SEAT.take())
}

pub(super) fn leave() {
    SEAT.with_borrow_mut(|seat| seat.as_mut().map(|seat| seat.cores.take()));
}

/// Waits for a core, unless the job has one or the scheduler has ended.
pub(super) fn take() {
    SEAT.with_borrow_mut(|seat| {
        let Some(seat) = seat.as_mut().filter(|seat| seat.cores.is_none()) else { return };
        let (grant, granted) = mpsc::channel();
        // It holds the core for us, until the end of the channel that it hands over is dropped.
        (seat.ask)(Box::new(move || {
            let (hold, released) = mpsc::channel::<()>();
            let _ = grant.send(hold);
            let _ = released.recv();
        }));
        seat.cores = granted.recv().ok().map(|hold| Box::new(hold) as Box<dyn Send>);
    });
}
