//! Keeps the programs that run at once within the machine's memory.
//!
//! [`costs`] says what a step is expected to take, [`available`] what there is, and the [`gate`] holds a step back until the
//! one fits in the other. [`peak`] measures what it then takes.

mod available;
mod costs;
mod gate;
mod peak;

#[cfg(fuzzing)]
pub use available::fuzz;
pub use costs::{Appetite, Cost, Costs};
pub use gate::{Admission, Gate, Need};
pub use peak::{Measured, peak_of_process, run_measured};
