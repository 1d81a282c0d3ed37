//! Building bundles: from plans to files that the macros can embed.

mod arch;
mod compile;
mod finished;

use crate::error::{Error, Result, bail};
use crate::plan::Plan;
use crate::session::{Log, Session};
use crate::toolkit::find_nvcc;
use crate::{cargo, env, output, prepared};
use cuda_image::__private::manifest::{FORMAT, Manifest};
use cuda_image::__private::{container, content_id};
use serde::{Deserialize, Serialize};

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
    for plan in plans {
        match prepared::load(plan)? {
            Ok(product) => output::write(plan, &product)?,
            Err(why) => stale.push((plan, why)),
        }
    }
    let Some((first, _)) = stale.first() else { return Ok(()) };

    let docs_only = env::var("DOCS_RS").is_some();
    let nvcc = match find_nvcc(Some(first.out_dir.as_path()).filter(|_| !docs_only))? {
        Ok(nvcc) => nvcc,
        Err(_) if docs_only => return stale.iter().try_for_each(|(plan, why)| write_absent(plan, why.as_deref())),
        Err(missing) => {
            let reasons = stale.iter().filter_map(|(_, why)| why.as_deref());
            return Err(Error::new(reasons.chain([missing.as_str()]).collect::<Vec<_>>().join("\n")));
        }
    };
    let flags = stale.iter().flat_map(|(plan, _)| &plan.inputs).map(|input| &input.flags);
    let mut choices = flags.filter(|flags| flags.host_compiler.is_some()).peekable();
    let chosen = choices.peek().copied().unwrap_or(&first.inputs[0].flags);
    if choices.any(|flags| flags.host_compiler != chosen.host_compiler) {
        bail!("the inputs name different host compilers with -ccbin; use one, or build them in separate calls");
    }
    let session = Session::open(&nvcc.path, chosen, &first.out_dir)?;

    stale.sort_by_key(|(plan, _)| std::cmp::Reverse(plan.inputs.iter().map(|input| input.bytes.len()).max()));
    let built = session.parallel(&stale, |(plan, _)| {
        let (product, warnings) = compile::build(&session, plan)?;
        output::write(plan, &product)?;
        Ok(warnings)
    })?;
    built.concat().iter().for_each(|warning| cargo::warn(warning));
    Ok(())
}

/// Lets documentation build without a toolkit.
fn write_absent(plan: &Plan, why: Option<&str>) -> Result<()> {
    let name = &plan.name;
    let why = why.unwrap_or("nothing is prepared; run `cargo fatbin prepare` to document its kernels");
    cargo::warn(&format!("the bundle `{name}` is empty, because DOCS_RS is set, there is no toolkit and {why}"));
    output::write_absent(plan, &Product::new(container(&[]), Manifest { name: name.clone(), ..Manifest::default() }))
}
