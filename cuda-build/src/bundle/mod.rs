//! Building bundles: from plans to files that the macros can embed.

mod arch;
mod compile;
mod finished;

use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::prepared::Prepared;
use crate::session::{Log, Session};
use crate::toolkit::{Nvcc, find_nvcc};
use crate::{cargo, env, output, prepared};
use cuda_image::__private::manifest::{FORMAT, Manifest};
use cuda_image::__private::{container, content_id};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// A finished bundle.
pub struct Product {
    pub fatbin: Vec<u8>,
    /// The manifest's text.
    pub manifest: Vec<u8>,
    /// The kernel table's text.
    pub table: Vec<u8>,
}

impl Product {
    pub fn new(fatbin: Vec<u8>, mut manifest: Manifest) -> Self {
        let fatbin_id = content_id(&fatbin);
        (manifest.format, manifest.fatbin_id) = (FORMAT, format!("{fatbin_id:016x}"));
        Self { fatbin, table: manifest.table(fatbin_id).into_bytes(), manifest: manifest.to_json().into_bytes() }
    }
}

/// A message that is shown again whenever the bundle comes from the cache.
#[derive(Serialize, Deserialize)]
struct Warning {
    /// The index of the source whose links the text may name.
    unit: Option<usize>,
    text: String,
}

impl Warning {
    fn plain(text: String) -> Self {
        Self { unit: None, text }
    }

    fn in_log(unit: Option<usize>, log: &str) -> impl Iterator<Item = Self> + use<> {
        Log::new(log, &[]).warnings().into_iter().map(move |text| Self { unit, text })
    }
}

/// Builds the bundles in one pool of jobs.
pub fn build_all(plans: &[Plan]) -> Result<()> {
    plans.iter().try_for_each(|plan| output::claim(plan, "bundle"))?;
    let mut stale = Vec::new();
    let mut doubtful = Vec::new();
    for plan in plans {
        match prepared::load(plan)? {
            Prepared::Fresh(product) => output::write(plan, &product)?,
            Prepared::Doubtful { product, doubt } => doubtful.push((plan, product, doubt)),
            Prepared::Stale(why) => stale.push((plan, Some(why))),
            Prepared::Absent => stale.push((plan, None)),
        }
    }
    build_stale(&stale)?;
    for (plan, product, doubt) in doubtful {
        // It built before the doubt was known, so nothing that goes wrong here may stop it now.
        let compiled =
            find_nvcc(install_under(plan)).and_then(|nvcc| compile_all(&nvcc.map_err(Error::new)?, vec![plan]));
        if let Err(error) = compiled {
            let error = error.to_string();
            cargo::warn(&format!(
                "{doubt}\nit is used, because it cannot be compiled again: {}",
                error.lines().next().unwrap_or_default()
            ));
            output::write(plan, &product)?;
        }
    }
    Ok(())
}

fn is_for_docs() -> bool {
    env::var("DOCS_RS").is_some()
}

/// Where a toolkit may be installed if the cache cannot be written.
fn install_under(plan: &Plan) -> Option<&Path> {
    (!is_for_docs()).then_some(&plan.out_dir)
}

/// Builds the bundles that have no usable prepared copy, each with the reason if it has one at all.
fn build_stale(stale: &[(&Plan, Option<String>)]) -> Result<()> {
    let Some((first, _)) = stale.first() else { return Ok(()) };
    match find_nvcc(install_under(first))? {
        Ok(nvcc) => compile_all(&nvcc, stale.iter().map(|(plan, _)| *plan).collect()),
        Err(_) if is_for_docs() => stale.iter().try_for_each(|(plan, why)| write_absent(plan, why.as_deref())),
        Err(missing) => {
            let reasons = stale.iter().filter_map(|(_, why)| why.as_deref());
            Err(Error::new(reasons.chain([missing.as_str()]).collect::<Vec<_>>().join("\n")))
        }
    }
}

fn compile_all(nvcc: &Nvcc, mut plans: Vec<&Plan>) -> Result<()> {
    let flags: Vec<_> = plans.iter().flat_map(|plan| &plan.inputs).map(|input| &input.flags).collect();
    let session = Session::open(nvcc, &flags, &plans[0].out_dir)?;
    plans.sort_by_key(|plan| std::cmp::Reverse(plan.inputs.iter().map(|input| input.bytes.len()).max()));
    let built = session.parallel(plans, |plan| {
        let (product, warnings) = compile::build(&session, plan).map_err(naming_optix)?;
        output::write(plan, &product)?;
        Ok(warnings)
    })?;
    built.concat().iter().for_each(|warning| cargo::warn(warning));
    Ok(())
}

/// Explains the error of ptxas or nvlink for a call that only OptiX can resolve.
fn naming_optix(error: Error) -> Error {
    let text = error.to_string();
    let Some((summary, log)) = text.split_once('\n').filter(|(_, log)| log.contains("'_optix_")) else { return error };
    let what = summary.split(';').next().unwrap_or(summary);
    Error::new(format!(
        "{what}: it is a program for OptiX, which the CUDA driver cannot load; leave it out of the bundle, and give \
         its PTX to OptiX yourself\n{log}"
    ))
}

/// Lets documentation build without a toolkit.
fn write_absent(plan: &Plan, why: Option<&str>) -> Result<()> {
    let name = &plan.name;
    let why = why.unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document its kernels");
    cargo::warn(&format!("the bundle `{name}` is empty, because DOCS_RS is set, there is no toolkit and {why}"));
    output::write_absent(plan, &Product::new(container(&[]), Manifest { name: name.clone(), ..Manifest::default() }))
}
