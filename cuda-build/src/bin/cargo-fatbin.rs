//! `cargo fatbin`.

fn main() -> std::process::ExitCode {
    cuda_build::__private::cli()
}
