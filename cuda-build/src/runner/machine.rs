//! One step's hold on this machine's cores and memory. A step has it only while one of its programs runs here.

use super::memory::{Admission, Gate, Measured, Need, run_measured};
use super::seat;
use super::trace::Span;
use crate::base::error::{Error, Result};
use std::process::{Command, Output};

pub struct Machine<'a> {
    gate: &'a Gate,
    need: &'a dyn Fn() -> Need,
    begin: &'a dyn Fn() -> Span<'a>,
    admission: Option<Admission>,
    span: Option<Span<'a>>,
    usage: Usage,
}

/// What a step has taken of this machine.
#[derive(Default)]
pub struct Usage {
    /// `None` if no program was seen to run here, as on a system that does not tell.
    pub peak_bytes: Option<u64>,
    /// The most steps that ran beside it.
    pub had_beside: usize,
    /// What has done a part of its work in the place of this machine, if anything.
    pub done_by: Option<&'static str>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(gate: &'a Gate, need: &'a dyn Fn() -> Need, begin: &'a dyn Fn() -> Span<'a>) -> Self {
        Self { gate, need, begin, admission: None, span: None, usage: Usage::default() }
    }

    /// Waits for a core and for the memory that the step is expected to take, unless it has them.
    pub fn claim(&mut self) -> Result<()> {
        if !self.is_claimed() {
            seat::take();
            self.admission = Some(self.gate.admit(self.need)?);
        }
        self.start()
    }

    pub(super) fn is_claimed(&self) -> bool {
        self.admission.is_some()
    }

    /// Lets other steps have them.
    pub fn release(&mut self) {
        let had_beside = self.admission.take().map_or(0, |admission| admission.had_beside());
        self.usage.had_beside = self.usage.had_beside.max(had_beside);
        seat::leave();
    }

    /// Starts the step's time, unless the build has failed meanwhile.
    pub fn start(&mut self) -> Result<()> {
        self.gate.check_not_abandoned()?;
        self.span.get_or_insert_with(self.begin);
        Ok(())
    }

    /// Runs a command here.
    pub fn run(&mut self, command: &mut Command) -> Result<Output> {
        self.claim()?;
        let Measured { output, peak_bytes } =
            run_measured(command).map_err(Error::io("run", command.get_program().as_ref()))?;
        self.note_peak(peak_bytes);
        Ok(output)
    }

    pub fn note_peak(&mut self, bytes: Option<u64>) {
        self.usage.peak_bytes = self.usage.peak_bytes.max(bytes);
    }

    pub fn note_done_by(&mut self, other: &'static str) {
        self.usage.done_by = Some(other);
    }

    pub fn note_done_here(&mut self) {
        self.usage.done_by = None;
    }

    /// The memory stays held until the admission is dropped, so that the steps which wait can learn from this one first.
    pub(super) fn finish(mut self) -> (Span<'a>, Usage, Option<Admission>) {
        let had_beside = self.admission.as_ref().map_or(0, Admission::had_beside).max(self.usage.had_beside);
        (self.span.take().unwrap_or_else(self.begin), Usage { had_beside, ..self.usage }, self.admission)
    }
}
