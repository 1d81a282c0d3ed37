//! Static libraries of `.cu` files that have host code.

use crate::archs::Request;
use crate::compile::{FrontEnd, Mode, Packer, code_args};
use crate::error::{Cause, Error, Result, bail};
use crate::plan::Plan;
use crate::preprocess::{Side, SourceFile, Text, Unit};
use crate::session::{Log, Session, Step};
use crate::toolkit::{Tool, find_nvcc};
use crate::{InputKind, cache, cargo, env, output};
use cuda_image::__private::list;
use cuda_image::{Arch, Suffix, Targets};

/// Where the `math.h` goes that must be found before the C library's.
const MATH_FOLDER: &str = "cuda-build-math";

pub fn build(plan: &Plan) -> Result<()> {
    output::claim(plan, "library")?;
    let name = &plan.name;
    if let Some(input) = plan.inputs.iter().find(|input| input.kind != InputKind::Cuda) {
        bail!("the static library `{name}` takes only .cu files, and {} is not one; put it in a bundle", input.label);
    }
    let options = &plan.options;
    let needs_bundle = options.lto || options.relocatable || options.deny_spills || options.register_budget.is_some();
    if needs_bundle || plan.external || plan.inputs.iter().any(|input| input.flags.rdc) {
        bail!(
            "the static library `{name}` cannot have `lto`, `relocatable`, -rdc, `embed` or budgets; those are for bundles"
        );
    }
    let docs_only = env::var("DOCS_RS").is_some();
    let nvcc = match find_nvcc(Some(plan.out_dir.as_path()).filter(|_| !docs_only))? {
        Ok(nvcc) => nvcc,
        Err(_) if docs_only => {
            cargo::warn(&format!(
                "the static library `{name}` is not built, because DOCS_RS is set and there is no toolkit"
            ));
            return Ok(());
        }
        Err(missing) => return Err(Error::new(missing)),
    };
    let session = Session::open(&nvcc, &Vec::from_iter(plan.inputs.iter().map(|input| &input.flags)), &plan.out_dir)?;
    if session.toolkit.host.stands_in {
        bail!("the static library `{name}` needs a C++ compiler for {}; install one, or set NVCC_CCBIN", env::target());
    }
    let targets = Request::new(plan.archs.as_deref(), Some(&session.toolkit))?.targets(&session.toolkit)?;
    let units = plan
        .inputs
        .iter()
        .map(|input| Unit::of_library(input, &session.toolkit, &targets.archs(), name))
        .collect::<Result<Vec<_>>>()?;
    let compiled = session.parallel(&units, |unit| compile(&session, plan, unit, &targets))?;

    let (folder, mut objects) = (plan.out_dir.join(format!("{name}.objects")), Vec::new());
    for (index, (object, warnings)) in compiled.into_iter().enumerate() {
        warnings.iter().for_each(|warning| cargo::warn(warning));
        if let Some(object) = object {
            objects.push(folder.join(format!("{index}.o")));
            output::update(&objects[objects.len() - 1], &object)?;
        }
    }
    let mut archiver = cc::Build::new();
    archiver.target(&env::target()).host(&env::host()).opt_level(0).debug(false).out_dir(&plan.out_dir);
    let archived = archiver.cargo_metadata(false).objects(&objects).try_compile(name);
    archived.map_err(|error| Error::new(format!("cannot archive the static library `{name}`: {error}")))?;
    link(&session, plan)
}

/// The object, unless the source is for none of the architectures, and the warnings.
fn compile(
    session: &Session,
    plan: &Plan,
    unit: &Unit<'_>,
    targets: &Targets,
) -> Result<(Option<Vec<u8>>, Vec<String>)> {
    let archs: Vec<Arch> = targets.archs().into_iter().filter(|&arch| unit.input.is_built_for(arch)).collect();
    let Some(&first) = archs.first() else {
        return Ok((
            None,
            vec![format!("{} is left out: it is limited to archs that are not being built", unit.input.label)],
        ));
    };
    // The host's view has none of the macros of an `a` or `f` target.
    let of_host = (Arch::new(first.number(), Suffix::None), Side::Host);
    let views = archs.iter().map(|&arch| (arch, Side::Device)).chain([of_host]);
    let texts = session.parallel(views, |(arch, side)| Text::new(session, unit, arch, side))?;

    let math_header = texts[0].math_header.as_deref();
    let static_crt = env::unwatched("CARGO_CFG_TARGET_FEATURE").is_some_and(|features| features.contains("crt-static"));
    let cubins = targets.cubins.iter().map(|arch| (arch, arch.to_string()));
    let codes = cubins
        .chain(targets.ptx.iter().map(|arch| (arch, arch.virtual_name())))
        .filter(|(arch, _)| archs.contains(arch));
    let mut step = Step::new("compile", unit.subject(None), Tool::Nvcc, &["unit.o"])
        .args(["-c", "unit.cu", "-o", "unit.o", session.toolkit.host.object_flag(static_crt), &unit.stable_name_arg()])
        .args(codes.map(|(arch, code)| format!("-gencode=arch={},code={code}", arch.virtual_name())))
        .args(Packer::for_library(session, plan.options.compression)?.nvcc_args())
        .args(math_header.map(|_| format!("-I{MATH_FOLDER}")))
        .args(&unit.source_args)
        .args(code_args(unit.input, &plan.options, &session.toolkit)?);
    if session.launcher.is_some() {
        // sccache compiles the wrapper under its real path, which is in the cache.
        step = step.args(&unit.working_folder_args);
    }
    step.launch = Some("unit.cu");
    let host_commands = blake3::hash(session.toolkit.host_commands.as_bytes());
    let key = session.key(&step, &Vec::from_iter(texts.iter().map(|text| text.digest).chain([host_commands])));
    // The threads compile architectures side by side, and do not change the result.
    step.threads = (archs.len() > 1).then_some(("--threads=", 1));
    // The assembler reads those files itself, and no tool says which they are.
    let is_own = |file: &&SourceFile| !session.toolkit.is_system_path(&file.path);
    let includes_binary = |file: &SourceFile| {
        std::fs::read(&file.path).is_ok_and(|text| memchr::memmem::find(&text, b".incbin").is_some())
    };
    let is_cacheable = !texts[archs.len()].sources.read.iter().filter(is_own).any(includes_binary);
    let key = if is_cacheable { key } else { blake3::hash(cache::unique_name().as_bytes()) };
    let outputs = session.cached(&step, key, || {
        let outputs = session.produce(&step, |folder| {
            math_header
                .iter()
                .try_for_each(|header| folder.write(&format!("{MATH_FOLDER}/math.h"), header.as_bytes()))?;
            unit.stage(folder, Side::Device)
        });
        let outputs = outputs.map_err(|error| name_failing_archs(session, plan, &texts[..archs.len()], error))?;
        // Host code needs the files themselves, so they must not have changed meanwhile.
        texts.iter().try_for_each(|text| text.check_steady(session)).map(|()| outputs)
    })?;
    Ok((Some(outputs.files[0].clone()), Log::new(&outputs.log, &unit.names).warnings()))
}

/// Says which architectures an error is for, unless it is for all. One nvcc call for several does not.
fn name_failing_archs(session: &Session, plan: &Plan, texts: &[Text<'_>], error: Error) -> Error {
    if error.cause() != Cause::Rejected {
        return error;
    }
    let message = error.to_string();
    let fails = |text: &&Text<'_>| {
        let check = || FrontEnd::new(session, text, Mode::WholeProgram, &plan.options)?.check();
        // ptxas names the file of PTX, which nvcc names after the target.
        message.contains(&format!(".{}.ptx", text.arch.virtual_name()))
            || check().is_err_and(|error| error.cause() == Cause::Rejected)
    };
    let failing: Vec<_> = texts.iter().filter(fails).map(|text| text.arch).collect();
    if failing.is_empty() || failing.len() == texts.len() {
        return error;
    }
    let detail = format!(" for {}; limit it to the other archs with `Source::archs`, or correct it\n", list(failing));
    Error::caused(Cause::Rejected, message.replacen('\n', &detail, 1))
}

fn link(session: &Session, plan: &Plan) -> Result<()> {
    let msvc = session.toolkit.host.msvc;
    let runtime = session.toolkit.library(if msvc { "cudart_static.lib" } else { "libcudart_static.a" })?;
    for folder in [&plan.out_dir, runtime.parent().unwrap_or(&runtime)] {
        cargo::directive("rustc-link-search", &format!("native={}", cargo::text(folder)?))?;
    }
    let system: &[&str] = if msvc { &[] } else { &["stdc++", "dl", "rt", "pthread"] };
    // Unbundled, the runtime is linked once however many crates ask for it.
    let own = [format!("static={}", plan.name), "static:-bundle=cudart_static".to_owned()];
    own.iter()
        .map(String::as_str)
        .chain(system.iter().copied())
        .try_for_each(|library| cargo::directive("rustc-link-lib", library))
}
