//! The libraries whose host functions the tests call.

cuda_rt::include_library!(pub mod ops);
cuda_rt::include_library!(pub mod unfit);
cuda_rt::include_library!(pub mod linked);
cuda_rt::include_library!(pub mod linked_at_load);
cuda_rt::include_library!(pub mod optimised);
cuda_rt::include_library!(pub mod nested);
cuda_rt::include_library!(pub mod graphs);

cuda_rt::include_library!(pub mod strays);

fn check_report(report: strays::Report) -> Result<(), std::io::Error> {
    if report.code == 0 { Ok(()) } else { Err(std::io::Error::from_raw_os_error(report.code)) }
}

include!("values.rs");
