    pub fn get_or_load_func(&self, fn_name: &str, mdl: &kernels::Module) -> Result<CudaFunc> {
        let func = mdl.bundle().cudarc_function(&self.context, fn_name).map_err(crate::Error::wrap)?;
        Ok(CudaFunc { func, stream: self.stream.clone() })
    }
