//! Finds the kernels of a bundle or module by name, and checks their parameter types.
//!
//! A [`Catalog`] is made from a bundle's table, or from the kernels that were read from an image. Given a name and the
//! types that the caller states, it returns the kernel's index, or an error that shows both signatures.

use crate::Signature;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::sync::unpoisoned;
use crate::types::{Shape, agree};
use cuda_image::__private::{Table, VariableInfo, demangle, find_kernel, list};
use cuda_image::KernelInfo;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock, RwLock};

/// The kernels of one bundle or module, in a fixed order.
pub struct Catalog {
    /// What errors call it: "the bundle `math`", or a file's path.
    pub label: String,
    /// The number of kernels, which is known without reading the table.
    pub len: usize,
    /// Read only when the kernels' descriptions are needed.
    table: &'static [u8],
    kernels: OnceLock<Vec<KernelInfo>>,
    names: OnceLock<Names>,
    /// Those of the bundles that its module was linked from.
    linked_from: Vec<Arc<Catalog>>,
}

/// What makes a repeated look-up fast. Each map leads to a kernel's index.
struct Names {
    /// Symbols, and the plain names that only one kernel has. It never changes, so it needs no lock.
    exact: FxHashMap<String, usize>,
    /// Every other spelling that has been asked for.
    spelled: RwLock<HashMap<String, usize>>,
    /// The first signature that each kernel was checked against.
    checked: Vec<OnceLock<TypeId>>,
}

impl Names {
    fn new(kernels: &[KernelInfo]) -> Self {
        let mut name_counts: HashMap<&str, usize> = HashMap::new();
        for kernel in kernels {
            *name_counts.entry(kernel.name()).or_default() += 1;
        }

        let mut exact = FxHashMap::default();
        for (index, kernel) in kernels.iter().enumerate() {
            if name_counts[kernel.name()] == 1 {
                exact.insert(kernel.name().to_owned(), index);
            }
        }
        // Symbols go in last, so that one wins over another kernel's plain name.
        for (index, kernel) in kernels.iter().enumerate() {
            exact.insert(kernel.symbol().to_owned(), index);
        }
        Self { exact, spelled: RwLock::default(), checked: vec![OnceLock::new(); kernels.len()] }
    }
}

impl Catalog {
    pub fn of_table(label: String, table: &'static [u8], len: usize) -> Self {
        Self { label, len, table, kernels: OnceLock::new(), names: OnceLock::new(), linked_from: Vec::new() }
    }

    pub fn of_kernels(label: String, kernels: Vec<KernelInfo>, linked_from: Vec<Arc<Self>>) -> Self {
        Self { label, len: kernels.len(), table: &[], kernels: kernels.into(), names: OnceLock::new(), linked_from }
    }

    pub fn kernels(&self) -> &[KernelInfo] {
        self.kernels.get_or_init(|| Table::kernels(self.table).expect("cuda-build wrote the table in this build"))
    }

    #[inline]
    fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::new(self.kernels()))
    }

    /// The index of the kernel called `name`.
    #[inline]
    pub fn index_of(&self, name: &str) -> Result<usize> {
        match self.names().exact.get(name) {
            Some(&index) => Ok(index),
            None => self.find_by_spelling(name),
        }
    }

    /// The index of the kernel called `name`, whose parameters must be `S`.
    #[inline]
    pub fn find<S: Signature>(&self, name: &str) -> Result<usize> {
        let names = self.names();
        let index = self.index_of(name)?;
        if names.checked[index].get() != Some(&TypeId::of::<S>()) {
            self.check_signature(&self.kernels()[index], S::__SHAPES)?;
            names.checked[index].get_or_init(TypeId::of::<S>);
        }
        Ok(index)
    }

    /// Fails unless the stated Rust types can be passed as the kernel's parameters.
    fn check_signature(&self, kernel: &KernelInfo, stated: &[Shape]) -> Result<()> {
        let params = kernel.params();
        let same_count = stated.len() == params.len();
        let all_fit = same_count && stated.iter().zip(params).all(|(shape, param)| shape.fits_param(param.ty()));
        if !all_fit {
            return Err(self.signature_error(kernel, &list(stated)));
        }
        self.check_layouts(kernel, |index| stated[index].layout_id())
    }

    fn find_by_spelling(&self, name: &str) -> Result<usize> {
        let spelled = &self.names().spelled;
        if let Some(&index) = unpoisoned(spelled.read()).get(name) {
            return Ok(index);
        }
        let found = find_kernel(self.kernels(), name, &self.label);
        let index = found.map_err(|error| Error::new(ErrorKind::NotFound, error))?;
        unpoisoned(spelled.write()).insert(name.to_owned(), index);
        Ok(index)
    }

    /// The index of the kernel that a bundle declares, as far as what is known of both agrees.
    pub fn find_counterpart(&self, declared: &KernelInfo) -> Result<usize> {
        let Some(&index) = self.names().exact.get(declared.symbol()) else {
            bail!(NotFound, "{} has no kernel `{}`; load or link its bundle", self.label, declared.name());
        };
        let kernel = &self.kernels()[index];
        let own = kernel.params();
        let stated = declared.params();
        let same_count = own.len() == stated.len();
        let all_agree = same_count && own.iter().zip(stated).all(|(own, stated)| agree(own.ty(), stated.ty()));
        if !all_agree {
            let stated_types = list(stated.iter().map(|param| param.ty()));
            return Err(self.signature_error(kernel, &stated_types));
        }
        self.check_layouts(kernel, |param| declared.layout_id(param))?;
        Ok(index)
    }

    /// Fails if a struct or enum of the kernel's has only its name and size in common with the one that was stated.
    fn check_layouts(&self, kernel: &KernelInfo, stated_id: impl Fn(usize) -> Option<u64>) -> Result<()> {
        for (index, param) in kernel.params().iter().enumerate() {
            if let Some(own) = kernel.layout_id(index)
                && let Some(stated) = stated_id(index)
                && own != stated
            {
                bail!(
                    Signature,
                    "the parameter `{}` of `{}` in {} has a `{}` with other members than the stated type of that \
                     name; use the handles and types of that bundle",
                    param.name(),
                    kernel.name(),
                    self.label,
                    param.ty().leaf()
                );
            }
        }
        Ok(())
    }

    /// The variable that has this symbol, if it comes from a bundle.
    pub fn variable(&self, symbol: &str) -> Option<VariableInfo<'static>> {
        Table::variable(self.table, symbol).or_else(|| self.linked_from.iter().find_map(|part| part.variable(symbol)))
    }

    /// Fails if both catalogs know the variable's type, and disagree.
    pub fn check_variable(&self, declared: &Self, symbol: &str) -> Result<()> {
        if let Some(own) = self.variable(symbol)
            && let Some(stated) = declared.variable(symbol)
            && own.type_id != stated.type_id
        {
            bail!(
                Signature,
                "the variable `{}` has another type in {} than in {}; use the handle of that bundle",
                demangle(symbol),
                self.label,
                declared.label
            );
        }
        Ok(())
    }

    #[cold]
    fn signature_error(&self, kernel: &KernelInfo, stated: &str) -> Error {
        let name = kernel.name();
        let own = list(kernel.params().iter().map(|param| param.ty()));
        let message =
            format!("`{name}` in {} takes ({own}), not ({stated}); it is `{}`", self.label, kernel.signature());
        Error::new(ErrorKind::Signature, message)
    }
}
