//! The one place that chooses between a bundle's code and a library's, at each step of a product's life.

use super::bundle::{self, BundleRecipe};
use super::library::{self, Libraries, LibraryRecipe};
use super::life_cycle::{self, Write};
use super::nearer::NearerSearch;
use super::pipeline::{Pipeline, Resources};
use crate::base::error::{Error, Result};
use crate::plan::{Plan, ProductKind};
use crate::toolkit::{Toolkit, Tools};
use cuda_image::Targets;

/// A plan, with what its recipe borrows.
pub enum ToCompile<'a> {
    Bundle(&'a Plan),
    Library(&'a Plan, Libraries),
}

pub enum ProductRecipe<'a> {
    Bundle(BundleRecipe<'a>),
    Library(LibraryRecipe<'a>),
}

impl<'a> ToCompile<'a> {
    pub fn new(plan: &'a Plan, toolkit: &Toolkit) -> Result<Self> {
        Ok(match plan.product {
            ProductKind::Bundle => Self::Bundle(plan),
            ProductKind::Library => Self::Library(plan, Libraries::find(plan, toolkit)?),
        })
    }

    /// The recipe for the targets of the list alone, which a [`NearerSearch`] may add to.
    pub fn usual_recipe(&self, tools: &Tools) -> Result<ProductRecipe<'_>> {
        match self {
            Self::Bundle(plan) => BundleRecipe::new(plan, &tools.toolkit).map(ProductRecipe::Bundle),
            Self::Library(plan, libraries) => LibraryRecipe::new(plan, libraries, tools).map(ProductRecipe::Library),
        }
    }
}

impl<'a> ProductRecipe<'a> {
    pub fn plan(&self) -> &'a Plan {
        match self {
            Self::Bundle(bundle) => bundle.recipe.plan,
            Self::Library(library) => library.plan,
        }
    }

    pub fn nearer_search(&'a self, resources: &'a Resources) -> NearerSearch<'a> {
        let (request, usual, recipes) = match self {
            Self::Bundle(BundleRecipe { request, recipe, .. }) => {
                (request, &recipe.targets, std::slice::from_ref(recipe))
            }
            Self::Library(LibraryRecipe { request, targets, modules, .. }) => (request, targets, modules.as_slice()),
        };
        NearerSearch { resources, plan: self.plan(), request, usual, recipes }
    }

    /// The recipe for the targets that the search has found.
    pub fn with_targets(self, targets: Targets, tools: &Tools) -> Result<Self> {
        match self {
            Self::Bundle(bundle) => bundle.with_targets(targets, &tools.toolkit).map(Self::Bundle),
            Self::Library(library) => library.with_targets(targets, &tools.toolkit).map(Self::Library),
        }
    }

    pub async fn build(&'a self, pipeline: &Pipeline<'a>) -> Result<Write<'a>> {
        match self {
            Self::Bundle(recipe) => life_cycle::build(pipeline, bundle::preprocess(pipeline, recipe).await?).await,
            Self::Library(recipe) => life_cycle::build(pipeline, library::preprocess(pipeline, recipe).await?).await,
        }
    }

    /// Adds what the compiler's own message does not say.
    pub fn with_remedy(&self, error: Error) -> Error {
        match self {
            Self::Bundle(_) => bundle::naming_optix(error),
            Self::Library(library) => library.with_remedy(error),
        }
    }
}

/// Tells the macros of a product that has no code.
pub fn write_absent(plan: &Plan) -> Result<()> {
    match plan.product {
        ProductKind::Bundle => bundle::write_absent(plan),
        ProductKind::Library => library::write_absent(plan),
    }
}
