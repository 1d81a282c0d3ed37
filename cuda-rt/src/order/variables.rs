//! Orders a module's kernels with the copies to and from its variables, and with each other where they can write one.
//!
//! Nothing says which kernel uses which variable, so all of a module's variables count as one piece of memory. No borrow keeps
//! two threads from using it at once, as one does for a buffer, so a lock does.

use super::event::Event;
use super::turns::{Access, Turns};
use crate::driver::Driver;
use crate::error::Result;
use crate::stream::RawStream;
use crate::sync::unpoisoned;
use cuda_image::__private::Writers;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// Who answers for the soundness of some work.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// The caller has written `unsafe`.
    Caller,
    /// It is a safe `call`, so nothing may race with it.
    Contract,
}

/// The order of one module's variables. The module's context must be current for each method.
pub struct VariableOrder {
    writers: Writers,
    /// They are made for the first writer, so that a module which has none pays for no events.
    turns: RwLock<Option<Turns>>,
    /// Whether a kernel was launched before that.
    has_early_launch: AtomicBool,
}

impl VariableOrder {
    pub fn new(writers: Writers) -> Self {
        Self { writers, turns: RwLock::new(None), has_early_launch: AtomicBool::new(false) }
    }

    /// Has `queue` launch one of the module's kernels.
    #[inline]
    pub fn launch(
        &self,
        driver: &Driver,
        stream: RawStream,
        trust: Trust,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match (self.writers, trust) {
            (Writers::Nobody, _) => queue(),
            (Writers::Kernels, Trust::Contract) => self.alone(driver, stream, queue),
            _ => self.beside_others(driver, stream, queue),
        }
    }

    fn beside_others(&self, driver: &Driver, stream: RawStream, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let turns = unpoisoned(self.turns.read());
        match *turns {
            // A capture runs nothing, and may not wait for an event from outside it.
            Some(_) if stream.is_capturing(driver)? => queue(),
            Some(turns) => turns.take(driver, stream, Access::SharedRead, queue),
            None => {
                self.has_early_launch.store(true, Ordering::Relaxed);
                queue()
            }
        }
    }

    /// Has `queue` put work on the stream that overlaps with no other work on the variables.
    pub fn alone(&self, driver: &Driver, stream: RawStream, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut stored = unpoisoned(self.turns.write());
        let turns = match *stored {
            Some(turns) => turns,
            None => {
                if self.has_early_launch.load(Ordering::Relaxed) {
                    // SAFETY: the call has no preconditions.
                    unsafe { (driver.cuCtxSynchronize)() }.check("wait for the kernels that may use a variable")?;
                }
                *stored.insert(Turns { reads: Event::create(driver)?, writes: Event::create(driver)? })
            }
        };
        turns.take(driver, stream, Access::Write, queue)
    }

    /// Destroys the events, for a module that ends before its context does.
    pub fn release(&mut self, driver: &Driver) {
        if let Some(Turns { reads, writes }) = unpoisoned(self.turns.get_mut()).take() {
            // SAFETY: they are ours, and no longer stored.
            [reads, writes].into_iter().for_each(|event| unsafe { event.destroy(driver) });
        }
    }
}
