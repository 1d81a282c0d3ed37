//! Reads and changes the attributes of a loaded kernel.
//!
//! A launch also comes here, to opt in to more shared memory or larger clusters than a kernel gets by default.

use super::Function;
use crate::driver::numbers::FunctionAttribute;
use crate::error::{Result, bail};
use crate::sync::unpoisoned;
use cuda_image::Capability;
use std::sync::atomic::Ordering;

/// What the driver says of a loaded kernel.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Attributes {
    /// Registers for each thread.
    pub registers: usize,
    /// Static shared memory for each block.
    pub static_shared_bytes: usize,
    /// The constant memory that the user's code declares.
    pub constant_bytes: usize,
    /// Local memory for each thread.
    pub local_bytes: usize,
    /// The most threads that a block can have.
    pub max_threads_per_block: usize,
    /// The target of the PTX that it was compiled from.
    pub ptx_version: Capability,
    /// The target of its machine code.
    pub binary_version: Capability,
    /// Whether it was compiled with the cache mode `ca`.
    pub caches_in_l1: bool,
    /// The most dynamic shared memory that it is set up for now. A launch raises this when it needs to.
    pub dynamic_shared_limit: usize,
    /// The share of the L1 cache that it would like as shared memory.
    pub carveout: Carveout,
}

/// How a kernel would like on-chip memory to be split between the L1 cache and shared memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum CachePreference {
    /// No preference.
    #[default]
    None,
    /// More shared memory.
    Shared,
    /// More L1 cache.
    L1,
    /// As much of each.
    Equal,
}

/// The share of on-chip memory that a kernel would like as shared memory.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Carveout {
    /// The driver's choice.
    #[default]
    Default,
    /// From 0 to 100.
    Percent(u8),
}

/// The driver gives compute capability 8.6 as 86.
fn capability_from_number(number: i32) -> Capability {
    let number = number as u32;
    Capability::new(number / 10, number % 10)
}

impl Function {
    /// Asks the driver for the kernel's attributes.
    pub fn attributes(&self) -> Result<Attributes> {
        self.bind()?;
        let query = |attribute| self.attribute_of(self.raw(), attribute);
        let count = |attribute| query(attribute).map(|value| value as usize);
        let target = |attribute| query(attribute).map(capability_from_number);
        let carveout = match u8::try_from(query(FunctionAttribute::Carveout)?) {
            Ok(percent) => Carveout::Percent(percent),
            Err(_) => Carveout::Default,
        };
        Ok(Attributes {
            registers: count(FunctionAttribute::Registers)?,
            static_shared_bytes: count(FunctionAttribute::StaticSharedBytes)?,
            constant_bytes: count(FunctionAttribute::ConstantBytes)?,
            local_bytes: count(FunctionAttribute::LocalBytes)?,
            max_threads_per_block: count(FunctionAttribute::MaxThreadsPerBlock)?,
            ptx_version: target(FunctionAttribute::PtxVersion)?,
            binary_version: target(FunctionAttribute::BinaryVersion)?,
            caches_in_l1: query(FunctionAttribute::CachesInL1)? != 0,
            dynamic_shared_limit: count(FunctionAttribute::DynamicSharedLimit)?,
            carveout,
        })
    }

    /// Sets how the kernel would like on-chip memory to be split.
    pub fn set_cache_preference(&self, preference: CachePreference) -> Result<()> {
        let driver = self.bind()?;
        // SAFETY: the function is loaded, and its context current.
        let code = unsafe { (driver.cuFuncSetCacheConfig)(self.raw(), preference as u32) };
        code.check("set a kernel's cache preference")
    }

    /// Sets the share of on-chip memory that the kernel would like as shared memory.
    pub fn set_carveout(&self, carveout: Carveout) -> Result<()> {
        let value = match carveout {
            Carveout::Default => -1,
            Carveout::Percent(percent @ ..=100) => percent.into(),
            Carveout::Percent(percent) => {
                bail!(Limit, "the carve-out of `{}` is {percent} percent, over the limit of 100", self.name())
            }
        };
        self.set_attribute(FunctionAttribute::Carveout, value)
    }

    /// Sets the most dynamic shared memory that the kernel is set up for. Launches raise it by themselves.
    pub fn set_dynamic_shared_limit(&self, bytes: usize) -> Result<()> {
        self.change_shared_limit(|_| bytes)
    }

    /// Opts in to this much dynamic shared memory. It never lowers the limit, which another thread may rely on.
    #[inline]
    pub(crate) fn allow_shared(&self, bytes: usize) -> Result<()> {
        if bytes <= self.resolved().dynamic_shared_limit.load(Ordering::Acquire) {
            return Ok(());
        }
        self.change_shared_limit(|limit| limit.max(bytes))
    }

    /// Opts in to clusters of this many blocks, if that is more than every GPU with clusters supports.
    pub(crate) fn allow_cluster(&self, blocks: usize) -> Result<()> {
        const PORTABLE_BLOCKS: usize = 8;
        let allowed = &self.resolved().has_large_clusters;
        if blocks > PORTABLE_BLOCKS && !allowed.load(Ordering::Acquire) {
            self.set_attribute(FunctionAttribute::AllowsLargeClusters, 1)?;
            allowed.store(true, Ordering::Release);
        }
        Ok(())
    }

    /// The most dynamic shared memory that the GPU has for a block of this kernel.
    pub(super) fn max_dynamic_shared(&self) -> usize {
        self.gpu().max_shared_bytes.saturating_sub(self.resolved().static_shared_bytes)
    }

    /// Sets the limit of dynamic shared memory to what `change` makes of the present one.
    #[cold]
    fn change_shared_limit(&self, change: impl FnOnce(usize) -> usize) -> Result<()> {
        let resolved = self.resolved();
        let _guard = unpoisoned(resolved.shared_limit_lock.lock());
        let bytes = change(resolved.dynamic_shared_limit.load(Ordering::Acquire));
        if bytes > self.max_dynamic_shared() {
            bail!(
                Limit,
                "`{}` asks for {bytes} bytes of dynamic shared memory, over the limit of {}: the GPU has {} for a \
                 block, of which {} are static",
                self.name(),
                self.max_dynamic_shared(),
                self.gpu().max_shared_bytes,
                resolved.static_shared_bytes
            );
        }
        self.set_attribute(FunctionAttribute::DynamicSharedLimit, bytes as i32)?;
        resolved.dynamic_shared_limit.store(bytes, Ordering::Release);
        Ok(())
    }

    fn set_attribute(&self, attribute: FunctionAttribute, value: i32) -> Result<()> {
        let driver = self.bind()?;
        // SAFETY: the function is loaded, and its context current.
        let code = unsafe { (driver.cuFuncSetAttribute)(self.raw(), attribute, value) };
        code.check("set a kernel's attribute")
    }
}
