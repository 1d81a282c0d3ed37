cuda_rt::include_library!(mod backend);

/// Makes a typed call on one of the crate's own streams, and gives the crate's own error.
unsafe fn on(
    stream: cudaStream_t,
    call: impl FnOnce(&cuda_rt::RawStream) -> cuda_rt::Result<()>,
) -> Result<(), CudaError> {
    const UNKNOWN: i32 = 999;
    cuda_rt::RawStream::new(stream).and_then(|stream| call(&stream)).map_err(|error| {
        let own = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<CudaError>());
        let code = own.map(|own| own.code).or(error.driver_code().map(|code| code as i32));
        CudaError { message: error.to_string(), ..CudaError::new(code.unwrap_or(UNKNOWN)) }
    })
}
