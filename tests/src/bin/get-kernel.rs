//! Reports what happens when a GPU is asked for a kernel. Usage: `get-kernel ORDINAL [IMAGE]`.

use cuda_rt::cudarc::driver::{DriverError, sys::CUresult};
use cuda_rt::{Error, LoadOptions, Module};

fn main() {
    let args: Vec<_> = std::env::args().collect();
    let ordinal = args[1].parse().unwrap();
    let result = match args.get(2) {
        None => cuda_tests::options::saxpy::get(ordinal).map(drop),
        Some(path) => {
            cuda_rt::context(ordinal).and_then(|ctx| Module::from_path(&ctx, path, LoadOptions::new())).map(drop)
        }
    };
    if let Err(error) = result {
        println!("{:?}: {error}", error.kind());
    }
    println!("{:?}", Error::from(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)));
}
