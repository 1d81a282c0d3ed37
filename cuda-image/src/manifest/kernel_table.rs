//! Gives the kernel table, which is the part of a manifest that a program needs at run time.

use super::{LayoutIds, Manifest};
use crate::table::{Header, Table, VariableInfo, Writers};

impl Manifest {
    /// The text of the table that is embedded beside the fatbin with this [`content_id`](crate::table::content_id).
    pub fn table(&self, fatbin_id: u64) -> String {
        let mut table = Table::new(Header {
            kernels: self.kernels.len(),
            toolkit: self.toolkit,
            relocatable: self.relocatable,
            fixed_blocks: self.fixed_blocks,
            writers: self.writers(),
            fatbin_id,
        });
        let ids = LayoutIds::new(self);
        for kernel in &self.kernels {
            let layout_ids: Vec<_> = kernel.info.params().iter().map(|param| ids.of_leaf(param.ty())).collect();
            table.push_kernel(&kernel.info, &layout_ids);
        }
        for variable in &self.variables {
            let symbols = [&variable.symbol].into_iter().chain(&variable.copies).map(String::as_str).collect();
            table.push_variable(&VariableInfo {
                symbols,
                type_id: ids.of_variable(&variable.ty),
                is_const: variable.constant,
            });
        }
        table.into_text()
    }

    fn writers(&self) -> Writers {
        if self.kernels_write_nothing {
            Writers::Host
        } else if self.hidden_variables || self.variables.iter().any(|variable| !variable.constant) {
            Writers::Kernels
        } else {
            Writers::Nobody
        }
    }
}
