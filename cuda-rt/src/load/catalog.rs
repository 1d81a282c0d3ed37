//! The kernels of a bundle or module, by name.

use crate::error::{Error, ErrorKind, Result, bail};
use crate::types::agree;
use crate::{Signature, unpoisoned};
use cuda_image::__private::{Table, demangle, find_kernel, list};
use cuda_image::KernelInfo;
use rustc_hash::FxHashMap;
use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{OnceLock, RwLock};

pub struct Catalog {
    /// "the bundle `math`", or a file's path.
    pub label: String,
    pub len: usize,
    /// Read only when the kernels' descriptions are needed.
    table: &'static [u8],
    kernels: OnceLock<Vec<KernelInfo>>,
    names: OnceLock<Names>,
}

struct Names {
    /// Symbols, and the plain names that only one kernel has. It never changes, so it needs no lock.
    exact: FxHashMap<String, usize>,
    /// Every other spelling that has been asked for.
    spelled: RwLock<HashMap<String, usize>>,
    /// The first signature that each kernel was checked against.
    checked: Vec<OnceLock<TypeId>>,
}

impl Catalog {
    pub fn of_table(label: String, table: &'static [u8], len: usize) -> Self {
        Self { label, len, table, kernels: OnceLock::new(), names: OnceLock::new() }
    }

    pub fn of_kernels(label: String, kernels: Vec<KernelInfo>) -> Self {
        Self { label, len: kernels.len(), table: &[], kernels: kernels.into(), names: OnceLock::new() }
    }

    pub fn kernels(&self) -> &[KernelInfo] {
        self.kernels.get_or_init(|| Table::kernels(self.table).expect("cuda-build wrote the table in this build"))
    }

    #[inline]
    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut plain = HashMap::new();
            for (index, kernel) in self.kernels().iter().enumerate() {
                plain.entry(kernel.name()).and_modify(|only| *only = None).or_insert(Some(index));
            }
            let plain = plain.into_iter().filter_map(|(name, only)| Some((name, only?)));
            let symbols = self.kernels().iter().map(KernelInfo::symbol).zip(0..);
            let exact = plain.chain(symbols).map(|(name, index)| (name.to_owned(), index)).collect();
            Names { exact, spelled: RwLock::default(), checked: vec![OnceLock::new(); self.len] }
        })
    }

    /// The index of the kernel called `name`, whose parameters must be `S`.
    #[inline]
    pub fn find<S: Signature>(&self, name: &str) -> Result<usize> {
        let names = self.names();
        let index = match names.exact.get(name) {
            Some(&index) => index,
            None => self.find_by_spelling(name)?,
        };
        if names.checked[index].get() != Some(&TypeId::of::<S>()) {
            let kernel = &self.kernels()[index];
            let pairs = S::__SHAPES.iter().zip(kernel.params());
            if S::__SHAPES.len() != kernel.params().len() || !pairs.into_iter().all(|(s, param)| s.fits(param.ty())) {
                return Err(self.mismatch(kernel, &list(S::__SHAPES)));
            }
            self.check_layouts(kernel, |param| S::__SHAPES[param].layout_id())?;
            let _ = names.checked[index].set(TypeId::of::<S>());
        }
        Ok(index)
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
        let (own, other) = (self.kernels()[index].params(), declared.params());
        if own.len() != other.len() || !own.iter().zip(other).all(|(own, other)| agree(own.ty(), other.ty())) {
            return Err(self.mismatch(&self.kernels()[index], &list(other.iter().map(|param| param.ty()))));
        }
        self.check_layouts(&self.kernels()[index], |param| declared.layout_id(param))?;
        Ok(index)
    }

    /// Fails if a struct or enum of the kernel's has only its name and size in common with the one that was stated.
    fn check_layouts(&self, kernel: &KernelInfo, stated_id: impl Fn(usize) -> Option<u64>) -> Result<()> {
        for (index, param) in kernel.params().iter().enumerate() {
            if kernel.layout_id(index).zip(stated_id(index)).is_some_and(|(own, stated)| own != stated) {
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

    /// Fails if both catalogs know the variable's type, and disagree.
    pub fn check_variable(&self, declared: &Self, symbol: &str) -> Result<()> {
        let ids = Table::variable_type_id(self.table, symbol).zip(Table::variable_type_id(declared.table, symbol));
        if ids.is_some_and(|(own, declared)| own != declared) {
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
    fn mismatch(&self, kernel: &KernelInfo, stated: &str) -> Error {
        let (name, own) = (kernel.name(), list(kernel.params().iter().map(|param| param.ty())));
        let message =
            format!("`{name}` in {} takes ({own}), not ({stated}); it is `{}`", self.label, kernel.signature());
        Error::new(ErrorKind::Signature, message)
    }
}
