//! Runs the front end and the interface stage once for each text, however many architectures can use the result.

use crate::base::error::Result;
use crate::product::pipeline::{Pipeline, Reuse, TextId};
use crate::product::recipe::{Joining, Recipe};
use crate::runner::{Demand, Job};
use crate::stage::front_end::{FrontEnd, Mode, Translation, can_share};
use crate::stage::incremental::{translate_anew, translate_changes};
use crate::stage::interface::Interface;
use crate::stage::merge::Symbols;
use crate::stage::preprocess::{Text, UnitId};
use crate::stage::translate::translate;
use cuda_image::Arch;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

pub struct FrontEnds<'a, 'env> {
    pipeline: &'a Pipeline<'env>,
    recipe: &'env Recipe<'env>,
    /// Those of the built architectures come first, in rising order.
    texts: &'a [Arc<Text<'env>>],

    interfaces: RefCell<HashMap<TextId, Job<Arc<Interface>>>>,
}

impl<'a, 'env> FrontEnds<'a, 'env> {
    pub fn new(pipeline: &'a Pipeline<'env>, recipe: &'env Recipe<'env>, texts: &'a [Arc<Text<'env>>]) -> Self {
        Self { pipeline, recipe, texts, interfaces: RefCell::default() }
    }

    /// The text to compile for a unit on `arch`: the first that gives the same code. `None` if the unit has no text there.
    pub fn text_for_code(&self, unit: UnitId, arch: Arch) -> Option<&'a Arc<Text<'env>>> {
        let own = self.texts_of(unit).find(|text| text.view.arch == arch)?;
        // LTO-IR cannot be labelled for another target.
        if self.recipe.mode() == Mode::Lto {
            return Some(own);
        }
        self.texts_of(unit).find(|text| can_share(text, own))
    }

    /// The text to read a unit's declarations on `arch` from. Any equal text will do, whatever its architecture.
    pub fn text_for_declarations(&self, unit: UnitId, arch: Arch) -> Option<&'a Arc<Text<'env>>> {
        let own = self.texts_of(unit).find(|text| text.view.arch == arch)?;
        let first_equal = self.texts_of(unit).find(|text| text.digest == own.digest)?;
        self.text_for_code(unit, first_equal.view.arch)
    }

    fn texts_of(&self, unit: UnitId) -> impl Iterator<Item = &'a Arc<Text<'env>>> + use<'a, 'env> {
        self.texts.iter().filter(move |text| text.unit.id == unit)
    }

    /// Queues the front ends of the texts that no earlier build has seen, which the product's cached copy cannot have.
    pub fn start_new(&self) {
        let new = self.texts.iter().filter(|text| text.is_new);
        for text in new.filter_map(|text| self.text_for_code(text.unit.id, text.view.arch)) {
            self.translation(text, Reuse::Kernels);
        }
    }

    pub fn translation(&self, text: &Arc<Text<'env>>, reuse: Reuse) -> Job<Arc<Translation>> {
        let spawn = || {
            let tools = self.pipeline.tools();
            let recipe = self.recipe;
            let text = text.clone();
            let priority = self.pipeline.front_end_priority(text.unit.input);
            let is_incremental = recipe.plan.incremental;
            let demand = if recipe.plan.options.split_compile {
                Demand::several_threads(priority, 1)
            } else if is_incremental {
                Demand::with_helper(priority)
            } else {
                Demand::one_thread(priority)
            };
            self.pipeline.scheduler.spawn(demand, move |threads| {
                let front_end = FrontEnd::new(tools, &text, recipe.mode(), &recipe.plan.options)?;
                let translation = match reuse {
                    _ if !is_incremental => translate(&front_end, threads)?,
                    Reuse::Kernels => translate_changes(&front_end, &recipe.plan.title(), threads)?,
                    Reuse::Nothing => translate_anew(&front_end, &recipe.plan.title())?,
                };
                Ok(Arc::new(translation))
            })
        };
        self.pipeline.translations.borrow_mut().entry((TextId::of(text), reuse)).or_insert_with(spawn).clone()
    }

    /// What a linker would see of the text, unless it needs other code.
    pub fn symbols(&self, text: &Arc<Text<'env>>) -> Job<Option<Arc<Symbols>>> {
        let tools = self.pipeline.tools();
        let options = &self.recipe.plan.options;
        let text = text.clone();
        self.pipeline.spawn(self.pipeline.front_end_priority(text.unit.input), move || {
            let in_mode = |mode| FrontEnd::new(tools, &text, mode, options);
            Ok(Symbols::of_text(&in_mode(Mode::WholeProgram)?, &in_mode(Mode::Relocatable)?)?.map(Arc::new))
        })
    }

    /// The text's interface. If its code is not generated anyway, a pass that generates none gives the declarations.
    pub async fn interface(&self, text: &Arc<Text<'env>>) -> Result<Arc<Interface>> {
        let is_built = self.recipe.targets.archs().contains(&text.view.arch);
        // Merged code gets the symbols of a link.
        let is_renamed = self.recipe.joining == Joining::Merged
            && (!is_built || self.symbols(text).await?.is_some_and(|symbols| symbols.has_statics()));
        let translation =
            if is_built && !is_renamed { Some(self.translation(text, Reuse::Kernels).await?) } else { None };
        let spawn = || {
            let tools = self.pipeline.tools();
            let recipe = self.recipe;
            let text = text.clone();
            let job = self.pipeline.spawn(self.pipeline.priority([text.unit.input]), move || {
                let mode = if is_renamed { Mode::Relocatable } else { recipe.mode() };
                let front_end = FrontEnd::new(tools, &text, mode, &recipe.plan.options)?;
                let declarations = match translation.as_ref().and_then(|translation| translation.declarations.as_ref())
                {
                    Some(declarations) => declarations,
                    None if is_built && is_renamed => {
                        &front_end.unoptimised(&front_end.survey_step(text.whole()))?.declarations
                    }
                    None => &front_end.check()?,
                };
                Interface::read(&front_end, declarations, recipe.plan.product).map(Arc::new)
            });
            if is_built { job } else { job.may_fail() }
        };
        let job = self.interfaces.borrow_mut().entry(TextId::of(text)).or_insert_with(spawn).clone();
        job.await
    }
}
