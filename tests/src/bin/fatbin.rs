//! `cargo fatbin`, built here so that the tests can find it.

fn main() -> std::process::ExitCode {
    cuda_build::__private::cli()
}
