//! Ends a build script or a program when its build has failed, for the functions that return no `Result`.

use crate::base::error::Result;
use crate::base::{cargo, env};

/// Ends the process if the build failed.
pub fn exit_on_error<T>(result: Result<T>) -> T {
    let error = match result {
        Ok(value) => return value,
        Err(error) => error,
    };
    if env::in_build_script() {
        // `cargo::error` fails the build. A failing status too would make Cargo repeat all our output.
        cargo::fail(&error.to_string());
        std::process::exit(0);
    }
    eprintln!("error: {error}");
    std::process::exit(1);
}
