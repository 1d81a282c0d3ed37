//! [`compile_all`], with which a build script has several bundles and libraries built side by side.

use super::builder::Build;
use super::exit::exit_on_error;
use crate::base::error::Error;
use crate::plan::{self, Settings};
use crate::product::batch::{self, Order};

/// What to make of a [`Build`], for [`compile_all`]. It has the build as it was when this was made.
#[derive(Clone, Debug)]
pub struct Product {
    settings: Settings,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    Bundle { name: String },
    Each,
    Library { name: String },
}

impl Product {
    /// What [`Build::compile`] makes.
    pub fn bundle(build: &Build, name: &str) -> Self {
        Self { settings: build.settings.clone(), kind: Kind::Bundle { name: name.to_owned() } }
    }

    /// What [`Build::compile_each`] makes.
    pub fn each(build: &Build) -> Self {
        Self { settings: build.settings.clone(), kind: Kind::Each }
    }

    /// What [`Build::compile_static`] makes.
    pub fn library(build: &Build, name: &str) -> Self {
        Self { settings: build.settings.clone(), kind: Kind::Library { name: name.to_owned() } }
    }

    fn order(&self) -> Result<Order, Error> {
        Ok(match &self.kind {
            Kind::Bundle { name } => vec![plan::one(&self.settings, name)?],
            Kind::Each => plan::each(&self.settings)?,
            Kind::Library { name } => vec![plan::library(&self.settings, name)?],
        })
    }
}

/// Builds several bundles and libraries on one pool of jobs, so that no core idles between them.
///
/// ```no_run
/// use cuda_build::{Build, Product};
///
/// cuda_build::compile_all([
///     Product::each(Build::new().glob("kernels/*.cu")),
///     Product::library(Build::new().glob("launchers/*.cu"), "launchers"),
/// ]);
/// ```
///
/// The result is that of the `compile` calls in the same order. The least of the builds' [`jobs`](Build::jobs) holds for
/// all. On failure it shows the error as Cargo shows errors, and ends the process.
pub fn compile_all(products: impl IntoIterator<Item = Product>) {
    exit_on_error(try_compile_all(products));
}

/// Like [`compile_all`], returning the error.
pub fn try_compile_all(products: impl IntoIterator<Item = Product>) -> Result<(), Error> {
    let orders = products.into_iter().map(|product| product.order()).collect::<Result<Vec<_>, _>>()?;
    batch::build(&orders)
}
