//! `cargo fatbin doctor`.

use super::{report::Report, table::table};
use crate::base::error::{Error, Result};
use crate::base::files::unique_name;
use crate::entry::builder::Build;
use crate::plan::{EnvironmentFlags, Flags};
use crate::runner::Scratch;
use crate::runner::cache::Store;
use crate::toolkit::archs::{Origin, Request};
use crate::toolkit::{Tools, find_nvcc, gpus};
use cuda_image::__private::list;
use serde_json::{Map, Value, json};

/// What has been found so far, in both forms.
#[derive(Default)]
struct Findings {
    json: Map<String, Value>,
    rows: Vec<[String; 2]>,
}

impl Findings {
    fn add(&mut self, name: &str, json: Value, text: String) {
        self.json.insert(name.replace(' ', "_").to_lowercase(), json);
        self.rows.push([name.to_owned(), text]);
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    let mut findings = Findings::default();
    match gpus::query() {
        Ok(gpus::Driver { version, gpus }) => {
            findings.add("driver", json!({ "version": version }), format!("for CUDA {version}"));
            let json = gpus.iter().map(|gpu| json!({ "name": gpu.name, "capability": gpu.capability.to_string() }));
            findings.add(
                "GPUs",
                json.collect(),
                list(gpus.iter().map(|gpu| format!("{} ({})", gpu.name, gpu.capability))),
            );
        }
        Err(why) => findings.add("driver", json!({ "missing": why }), format!("{why}; a build needs none")),
    }
    let result = examine(&mut findings);
    findings.json.insert("error".to_owned(), json!(result.as_ref().err().map(Error::to_string)));
    report.either(findings.json.into(), table(["", ""], findings.rows).trim_end())?;
    result
}

fn examine(findings: &mut Findings) -> Result<()> {
    let cache = Store::shared()?.map(|store| store.folder.display().to_string());
    findings.add("cache", json!(cache), cache.unwrap_or_else(|| "off".to_owned()));

    let folder = Scratch::new(&std::env::temp_dir())?;
    let folder = folder.folder()?;
    let nvcc = find_nvcc(Some(folder.path()))?.required()?;
    let (path, origin) = (nvcc.path.to_string_lossy(), nvcc.origin);
    findings.add("nvcc", json!({ "path": path, "origin": origin }), format!("{path} (from {origin})"));

    let flags = Flags::new(&EnvironmentFlags::read(&[]), &[])?;
    let toolkit = Tools::open(&nvcc, &[&flags], folder.path())?.toolkit;
    let text = format!("CUDA {}, which builds for {}", toolkit.version, list(&toolkit.archs));
    findings.add("toolkit", json!({ "version": toolkit.version, "archs": toolkit.archs }), text);
    let (path, origin) = (toolkit.host.path.to_string_lossy(), &toolkit.host.origin);
    findings.add("host compiler", json!({ "path": path, "origin": origin }), format!("{path} (from {origin})"));

    let request = Request::new(None, Some(&toolkit))?;
    let (targets, origin) = (request.targets(&toolkit)?, request.origin);
    let images =
        list(targets.cubins.iter().map(ToString::to_string).chain(targets.ptx.iter().map(|arch| arch.virtual_name())));
    let unless = if origin == Origin::Override { "" } else { ", unless the crate sets `archs`" };
    let json = json!({ "cubins": targets.cubins, "ptx": targets.ptx, "origin": origin.to_string() });
    findings.add("archs", json, format!("{images} (from {origin}{unless})"));

    // A new name each time, so that the compiler runs and not the cache.
    let name = unique_name().replace('-', "_");
    folder.write("trial.cu", format!("__global__ void trial_{name}(int *p) {{ *p = 1; }}").as_bytes())?;
    Build::new().file(folder.path().join("trial.cu")).out_dir(folder.path()).try_compile("trial")?;
    findings.add("trial kernel", json!(true), "compiles".to_owned());
    Ok(())
}
