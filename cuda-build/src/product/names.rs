//! Keeps a build script from giving two products one name.

use crate::base::env;
use crate::base::error::{Result, bail};
use crate::base::sync::lock;
use crate::plan::{Plan, ProductKind};
use cuda_image::__private::list;

use std::path::PathBuf;
use std::sync::Mutex;

/// The inputs of the product that has each name.
static TAKEN: Mutex<Vec<(Name, String)>> = Mutex::new(Vec::new());

#[derive(Clone, PartialEq)]
struct Name {
    product: ProductKind,
    /// The folder that the name must be unique in, or `None` for everywhere.
    scope: Option<PathBuf>,
    lowercase: String,
}

/// The names of products that are being built. Dropping it frees them, so that a build that failed can be tried again.
pub struct Names(Vec<Name>);

impl Names {
    pub fn claim<'a>(plans: impl Iterator<Item = &'a Plan>) -> Result<Self> {
        let mut names = Self(Vec::new());
        for plan in plans {
            // The macros know a product by its name alone. Elsewhere only the files can clash.
            let scope = (!env::in_build_script()).then(|| plan.out_dir.clone());
            let name = Name { product: plan.product, scope, lowercase: plan.name.to_lowercase() };
            let inputs = list(plan.inputs.iter().map(|input| &input.label));
            let mut taken = lock(&TAKEN);
            if let Some((_, earlier)) = taken.iter().find(|(other, _)| *other == name) {
                bail!(
                    "the {} name `{}` is used twice, for {earlier} and for {inputs}; rename one",
                    plan.product,
                    plan.name
                );
            }
            taken.push((name.clone(), inputs));
            names.0.push(name);
        }
        Ok(names)
    }

    /// Keeps the names taken, because their products have been built.
    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for Names {
    fn drop(&mut self) {
        lock(&TAKEN).retain(|(name, _)| !self.0.contains(name));
    }
}
