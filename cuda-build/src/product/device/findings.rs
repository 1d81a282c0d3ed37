//! What the stages find out beside the code: declarations, spills and warnings.

use crate::stage::interface::Interface;
use crate::stage::preprocess::{Unit, UnitId};
use crate::toolkit::Log;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Default)]
pub struct Findings {
    pub interfaces: Vec<Arc<Interface>>,
    /// The bytes that each function spills, by symbol.
    pub spills: HashMap<String, u64>,
    pub warnings: Vec<Warning>,
    /// Whether an NVVM IR input needed libdevice.
    pub uses_libdevice: bool,
}

/// A message that is shown again whenever the product comes from the cache.
#[derive(Serialize, Deserialize)]
pub struct Warning {
    /// The unit whose links the text may name. Their real paths differ between checkouts, so they are put in last.
    pub unit: Option<UnitId>,
    pub text: String,
}

impl Warning {
    pub fn plain(text: String) -> Self {
        Self { unit: None, text }
    }

    /// Its messages, with the paths of this checkout. `units` are those of its product.
    pub fn with_real_paths<'a>(&self, units: impl IntoIterator<Item = &'a Unit<'a>>) -> Vec<String> {
        match units.into_iter().find(|unit| Some(unit.id) == self.unit) {
            Some(unit) => Log::new(&self.text, &unit.aliases).warnings(),
            None => vec![self.text.clone()],
        }
    }
}

impl Findings {
    /// Takes the warnings and spills from a tool's log.
    pub fn read_log(&mut self, unit: Option<UnitId>, log: &str) {
        self.warnings.extend(Log::new(log, &[]).warnings().into_iter().map(|text| Warning { unit, text }));
        self.spills.extend(Log::spills(log));
    }

    pub fn extend(&mut self, other: Self) {
        self.interfaces.extend(other.interfaces);
        self.spills.extend(other.spills);
        self.warnings.extend(other.warnings);
        self.uses_libdevice |= other.uses_libdevice;
    }
}
