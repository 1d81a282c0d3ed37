//! The one place that chooses between a bundle's code and a library's, at each step of a product's life.

use super::bundle::{self, BundleRecipe};
use super::library::{self, Libraries, LibraryRecipe};
use super::life_cycle::{self, Write};
use super::pipeline::Pipeline;
use super::recipe::{Joining, may_be_merged};
use crate::base::error::{Cause, Error, Result};
use crate::plan::{Plan, ProductKind};
use crate::toolkit::Toolkit;
use std::cell::OnceCell;

/// A plan, with room for the recipes that its jobs borrow.
pub struct ToCompile<'a> {
    pub plan: &'a Plan,
    room: RecipeRoom<'a>,
}

enum RecipeRoom<'a> {
    Bundle { merged: Recipes<BundleRecipe<'a>>, linked: Recipes<BundleRecipe<'a>> },
    Library { libraries: Libraries, recipes: Recipes<LibraryRecipe<'a>> },
}

struct Recipes<R> {
    /// For the targets of the list alone.
    usual: OnceCell<Box<R>>,
    /// With those that the sources have other code for.
    chosen: OnceCell<Box<R>>,
}

impl<R> Default for Recipes<R> {
    fn default() -> Self {
        Self { usual: OnceCell::new(), chosen: OnceCell::new() }
    }
}

fn keep<R>(room: &OnceCell<Box<R>>, recipe: R) -> &R {
    room.get_or_init(|| Box::new(recipe))
}

impl<'a> ToCompile<'a> {
    pub fn new(plan: &'a Plan, toolkit: &Toolkit) -> Result<Self> {
        let room = match plan.product {
            ProductKind::Bundle => RecipeRoom::Bundle { merged: Recipes::default(), linked: Recipes::default() },
            ProductKind::Library => {
                RecipeRoom::Library { libraries: Libraries::find(plan, toolkit)?, recipes: Recipes::default() }
            }
        };
        Ok(Self { plan, room })
    }

    pub async fn build(&'a self, pipeline: &Pipeline<'a>) -> Result<Write<'a>> {
        match &self.room {
            RecipeRoom::Bundle { merged, linked } => {
                let texts = match self.independent_texts(&pipeline.tentative(), merged).await {
                    Ok(Some(texts)) => texts,
                    Err(error) if error.cause() != Cause::Rejected => return Err(error),
                    // The source may insist on relocatable code. If it is at fault, it is refused again.
                    _ => self.bundle_texts(pipeline, Joining::Linked, linked).await?,
                };
                life_cycle::build(pipeline, texts).await
            }
            RecipeRoom::Library { libraries, recipes } => {
                let tools = pipeline.tools();
                let usual = keep(&recipes.usual, LibraryRecipe::new(self.plan, libraries, tools)?);
                let targets = usual.nearer_search().targets(pipeline).await?;
                let chosen = keep(&recipes.chosen, usual.with_targets(targets, &tools.toolkit)?);
                life_cycle::build(pipeline, library::preprocess(pipeline, chosen).await?).await
            }
        }
    }

    /// The texts of a bundle's files as whole programs, if they are several and share nothing.
    async fn independent_texts(
        &'a self,
        pipeline: &Pipeline<'a>,
        recipes: &'a Recipes<BundleRecipe<'a>>,
    ) -> Result<Option<bundle::BundleTexts<'a>>> {
        if !may_be_merged(self.plan) {
            return Ok(None);
        }
        let texts = self.bundle_texts(pipeline, Joining::Merged, recipes).await?;
        Ok(texts.are_independent(pipeline).await?.then_some(texts))
    }

    async fn bundle_texts(
        &'a self,
        pipeline: &Pipeline<'a>,
        joining: Joining,
        recipes: &'a Recipes<BundleRecipe<'a>>,
    ) -> Result<bundle::BundleTexts<'a>> {
        let toolkit = &pipeline.tools().toolkit;
        let usual = keep(&recipes.usual, BundleRecipe::new(self.plan, joining, toolkit)?);
        let targets = usual.nearer_search().targets(pipeline).await?;
        bundle::preprocess(pipeline, keep(&recipes.chosen, usual.with_targets(targets, toolkit)?)).await
    }

    /// Adds what the compiler's own message does not say.
    pub fn with_remedy(&self, error: Error) -> Error {
        match &self.room {
            RecipeRoom::Bundle { .. } => bundle::naming_optix(error),
            RecipeRoom::Library { recipes, .. } => match recipes.chosen.get() {
                Some(recipe) => recipe.with_remedy(error),
                None => error,
            },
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
