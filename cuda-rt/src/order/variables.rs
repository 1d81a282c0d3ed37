//! Orders a module's kernels with the copies to and from its variables, and with each other where they can write one.
//!
//! Nothing says which kernel uses which variable, so all of a module's variables count as one piece of memory. No borrow keeps
//! two threads from using it at once, as one does for a buffer, so a lock does.

use super::event::Event;
use super::turns::{Access, Turns};
use crate::driver::Driver;
use crate::error::Result;
use crate::stream::{RawStream, StreamId};
use crate::sync::unpoisoned;
use cuda_image::__private::Writers;
use std::sync::RwLock;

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
    pub writers: Writers,
    users: RwLock<Users>,
}

/// Who has used the variables so far. Only two streams and a writer need events, so no other program pays for them.
#[derive(Clone, Copy)]
enum Users {
    Nobody,
    ReadersOn(StreamId),
    ReadersAnywhere,
    WritersOn(StreamId),
    Any(Turns),
}

impl Users {
    /// The same with one more, unless that needs events for the first time.
    fn with(self, stream: Option<StreamId>, access: Access) -> Option<Self> {
        let only_stream = match self {
            Self::Nobody => stream,
            Self::ReadersOn(own) | Self::WritersOn(own) => stream.filter(|&stream| stream == own),
            Self::ReadersAnywhere => None,
            Self::Any(_) => return Some(self),
        };
        if access == Access::Write || matches!(self, Self::WritersOn(_)) {
            return only_stream.map(Self::WritersOn);
        }
        Some(only_stream.map_or(Self::ReadersAnywhere, Self::ReadersOn))
    }
}

impl VariableOrder {
    pub fn new(writers: Writers) -> Self {
        Self { writers, users: RwLock::new(Users::Nobody) }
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
            (Writers::Kernels, Trust::Contract) if stream.is_legacy() || !stream.is_capturing(driver)? => {
                self.alone(driver, stream, queue)
            }
            _ => self.beside_others(driver, stream, queue),
        }
    }

    /// Has `queue` put work on the stream that only reads the variables.
    pub fn beside_others(&self, driver: &Driver, stream: RawStream, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        // A capture runs nothing, and may not wait for an event from outside it.
        if !stream.is_legacy() && stream.is_capturing(driver)? {
            return queue();
        }
        let users = unpoisoned(self.users.read());
        match *users {
            Users::Any(turns) => turns.take(driver, stream, Access::SharedRead, queue),
            Users::ReadersAnywhere => queue(),
            Users::ReadersOn(own) | Users::WritersOn(own) if stream.id(driver)? == Some(own) => queue(),
            _ => {
                drop(users);
                self.as_new_user(driver, stream, Access::SharedRead, queue)
            }
        }
    }

    /// Has `queue` put work on the stream that overlaps with no other work on the variables. The stream is not capturing.
    pub fn alone(&self, driver: &Driver, stream: RawStream, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.as_new_user(driver, stream, Access::Write, queue)
    }

    fn as_new_user(
        &self,
        driver: &Driver,
        stream: RawStream,
        access: Access,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let mut users = unpoisoned(self.users.write());
        *users = match users.with(stream.id(driver)?, access) {
            Some(more) => more,
            None => {
                // No event stands for the earlier work, and its streams may be gone.
                if !matches!(*users, Users::Nobody) {
                    // SAFETY: the call has no preconditions.
                    unsafe { (driver.cuCtxSynchronize)() }.check("wait for the work that may use a variable")?;
                }
                Users::Any(Turns { reads: Event::create(driver)?, writes: Event::create(driver)? })
            }
        };
        match *users {
            Users::Any(turns) => turns.take(driver, stream, access, queue),
            _ => queue(),
        }
    }

    /// Destroys the events, for a module that ends before its context does.
    pub fn release(&mut self, driver: &Driver) {
        if let Users::Any(Turns { reads, writes }) = std::mem::replace(unpoisoned(self.users.get_mut()), Users::Nobody)
        {
            // SAFETY: they are ours, and no longer stored.
            [reads, writes].into_iter().for_each(|event| unsafe { event.destroy(driver) });
        }
    }
}
