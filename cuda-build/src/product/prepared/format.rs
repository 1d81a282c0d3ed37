//! The formats that prepared code has been stored in. All that differs between them is behind these calls.

use super::options;
use super::stored_sources::StoredSources;
use super::tree::Tree;
use super::{format_1, format_2};
use crate::base::error::Result;
use crate::plan::Plan;
use cuda_image::__private::manifest::{Manifest, Origin};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    First,
    Second,
    Current,
}

impl Format {
    pub fn numbered(number: u32) -> Self {
        match number {
            1 => Self::First,
            2 => Self::Second,
            _ => Self::Current,
        }
    }

    /// The plan's options, as this format stores them.
    pub fn describe(self, plan: &Plan) -> Result<BTreeMap<String, Vec<String>>> {
        match self {
            Self::First => format_1::describe(plan),
            Self::Second | Self::Current => options::describe(plan),
        }
    }

    /// The plan's files, as this format names them.
    pub fn tree(self, plan: &Plan) -> Result<Tree> {
        match self {
            Self::First => format_1::tree(plan),
            Self::Second | Self::Current => Ok(Tree::new(plan)),
        }
    }

    /// Adds what this format lacks to a manifest that matches the plan. It gives the first sign of a wrong result, as words
    /// that follow "where".
    pub fn open(
        self,
        manifest: &mut Manifest,
        plan: &Plan,
        tree: &Tree,
        origin: &Origin,
    ) -> Result<Option<&'static str>> {
        let sources = || StoredSources::read(tree, origin);
        match self {
            Self::First => {
                let sources = sources();
                format_1::complete(manifest, plan, &sources);
                let of_both = format_2::possible_fault(plan, manifest, &sources)?;
                Ok(format_1::possible_fault(plan, manifest, &sources)?.or(of_both))
            }
            Self::Second => format_2::possible_fault(plan, manifest, &sources()),
            Self::Current => Ok(None),
        }
    }
}
