//! `cargo fatbin doctor` shows what a build on this machine would use, and compiles a trial kernel.

use super::{report::Report, table::table};
use crate::base::error::{Error, Result};
use crate::entry::builder::Build;
use crate::plan::{ArchOptions, EnvironmentFlags, Flags};
use crate::runner::Scratch;
use crate::runner::cache::Store;
use crate::toolkit::archs::{Origin, Request};
use crate::toolkit::launcher::sccache::{self, Distribution, Silence};
use crate::toolkit::launcher::{self, Launcher};
use crate::toolkit::{Toolkit, Tools, find_nvcc, gpus};
use cuda_image::__private::list;
use serde_json::{Map, Value, json};
use std::fmt::Display;
use std::path::Path;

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

    /// Adds a program, and what led to it.
    fn add_program(&mut self, name: &str, path: &Path, origin: impl Display + serde::Serialize) {
        let path = path.to_string_lossy();
        self.add(name, json!({ "path": path, "origin": origin }), format!("{path} (from {origin})"));
    }
}

pub fn run(report: &mut Report) -> Result<()> {
    let mut findings = Findings::default();
    examine_driver(&mut findings);
    let result = examine_build(&mut findings);
    findings.json.insert("error".to_owned(), json!(result.as_ref().err().map(Error::to_string)));
    report.either(findings.json.into(), table(["", ""], findings.rows).trim_end())?;
    result
}

fn examine_driver(findings: &mut Findings) {
    match gpus::query() {
        Ok(gpus::Driver { version, gpus }) => {
            findings.add("driver", json!({ "version": version }), format!("for CUDA {version}"));
            let json = gpus.iter().map(|gpu| json!({ "name": gpu.name, "capability": gpu.capability.to_string() }));
            let text = list(gpus.iter().map(|gpu| format!("{} ({})", gpu.name, gpu.capability)));
            findings.add("GPUs", json.collect(), text);
        }
        Err(why) => findings.add("driver", json!({ "missing": why }), format!("{why}; a build needs none")),
    }
}

/// Goes through the steps of a build, and stops at the first that fails.
fn examine_build(findings: &mut Findings) -> Result<()> {
    let cache = Store::shared()?.map(|store| store.folder.display().to_string());
    findings.add("cache", json!(cache), cache.unwrap_or_else(|| "off".to_owned()));

    let scratch = Scratch::new(&std::env::temp_dir())?;
    let folder = scratch.folder()?;
    let nvcc = find_nvcc(Some(folder.path()))?.required()?;
    findings.add_program("nvcc", &nvcc.path, nvcc.origin);

    let flags = Flags::new(&EnvironmentFlags::read(&[]), &[])?;
    let Tools { toolkit, .. } = &Tools::open(&nvcc, &[&flags], folder.path())?;
    let text = format!("CUDA {}, which builds for {}", toolkit.version, list(&toolkit.archs));
    findings.add("toolkit", json!({ "version": toolkit.version, "archs": toolkit.archs }), text);
    findings.add_program("host compiler", &toolkit.host.path, &toolkit.host.origin);

    examine_archs(findings, toolkit)?;
    examine_launcher(findings, Launcher::find(&nvcc)?);

    // A new name each time, so that the compiler runs and not the cache.
    let name = folder.path().file_name().unwrap_or_default().display();
    folder.write("trial.cu", format!("__global__ void trial_{name}(int *p) {{ *p = 1; }}").as_bytes())?;
    Build::new().file(folder.path().join("trial.cu")).out_dir(folder.path()).try_compile("trial")?;
    findings.add("trial kernel", json!(true), "compiles".to_owned());
    Ok(())
}

/// Says whether steps will be shared with other machines or compiled on them, and why not.
fn examine_launcher(findings: &mut Findings, launcher: Option<Launcher>) {
    let mut verdict = |name, is_so: bool, why: String| {
        findings.add(name, json!({ "yes": is_so, "why": why }), format!("{}: {why}", if is_so { "yes" } else { "no" }));
    };
    let Some(launcher) = launcher else {
        let why = format!(
            "there is no launcher; set RUSTC_WRAPPER or {0} to sccache, and do not set {0} to `off`",
            launcher::VARIABLE
        );
        return ["shared", "distributed"].into_iter().for_each(|name| verdict(name, false, why.clone()));
    };
    let silent = |silence| match silence {
        Silence::Failed => "sccache's server does not start; `sccache --start-server` says why".to_owned(),
        Silence::NotUnderstood => "the launcher does not answer as sccache does".to_owned(),
    };
    let distribution = sccache::distribution(&launcher.program);
    match distribution.as_ref().map_err(|silence| *silence).and_then(|_| sccache::report(&launcher.program)) {
        Ok(report) if report.cache_location.starts_with("Local disk") => {
            verdict(
                "shared",
                false,
                format!("sccache {} has only this machine's disk; give it a store", report.version),
            );
        }
        Ok(report) => {
            verdict("shared", true, format!("sccache {} has the store {}", report.version, report.cache_location))
        }
        Err(silence) => verdict("shared", false, silent(silence)),
    }
    match distribution {
        Ok(Distribution::SchedulerStatus(_, sccache::Servers { num_servers, num_cpus })) => {
            let jobs = launcher.jobs_for(num_cpus);
            verdict(
                "distributed",
                num_cpus > 0,
                format!("{num_servers} servers have {num_cpus} cores, and get {jobs} steps at once"),
            );
        }
        Ok(Distribution::NotConnected(..)) => {
            verdict("distributed", false, "sccache cannot reach its scheduler".to_owned())
        }
        Ok(Distribution::Disabled(_)) => {
            verdict("distributed", false, "sccache has no scheduler in its configuration".to_owned())
        }
        Err(silence) => verdict("distributed", false, silent(silence)),
    }
    findings.add_program("launcher", &launcher.program, launcher.origin);
}

fn examine_archs(findings: &mut Findings, toolkit: &Toolkit) -> Result<()> {
    let request = Request::new(&ArchOptions::default(), Some(toolkit))?;
    let targets = request.targets(toolkit)?;
    let origin = request.origin;
    let cubins = targets.cubins.iter().map(ToString::to_string);
    let ptx = targets.ptx.iter().map(|arch| arch.virtual_name());
    let images = list(cubins.chain(ptx));
    let unless = if origin == Origin::Override { "" } else { ", unless the crate sets `archs`" };
    let json = json!({ "cubins": targets.cubins, "ptx": targets.ptx, "origin": origin.to_string() });
    findings.add("archs", json, format!("{images} (from {origin}{unless})"));
    Ok(())
}
