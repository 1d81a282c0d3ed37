//! Bundles that the crate's author built in advance, so that its users need no toolkit.

use crate::archs::Request;
use crate::bundle::Product;
use crate::error::{Error, Result, bail};
use crate::plan::{Folder, Plan};
use crate::preprocess::{Files, Text, lookalikes};
use crate::{InputKind, cargo, env, output};
use cuda_image::__private::manifest::{Manifest, Origin};
use cuda_image::__private::{content_id, list};
use cuda_image::{EntryKind, Fatbin};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Where a crate keeps them.
pub const FOLDER: &str = "cuda-prepared";
/// Set by `cargo fatbin prepare`: `<check or write>:<package>:<a new folder for the results>`.
pub const VARIABLE: &str = "CUDA_BUILD_PREPARE";

/// Whether `cargo fatbin prepare` is only checking, and where this crate's results go, if it is being prepared.
fn task() -> Option<(bool, PathBuf)> {
    let value = env::var(VARIABLE)?;
    let [mode, package, folder] = value.splitn(3, ':').collect::<Vec<_>>()[..] else { return None };
    (package == env::package()).then(|| (mode == "check", folder.into()))
}

/// The prepared bundle if it matches the plan. Otherwise why it does not, if there is one.
pub fn load(plan: &Plan) -> Result<Result<Product, Option<String>>> {
    let task = task();
    if matches!(task, Some((false, _))) {
        return Ok(Err(None));
    }
    let found =
        read(plan)?.map_err(|why| why.map(|why| format!("the prepared bundle `{}` cannot be used: {why}", plan.name)));
    match (task, found) {
        (Some(_), Err(Some(why))) => Err(Error::new(why)),
        (Some(_), Err(None)) => bail!("the bundle `{}` is not prepared; run `cargo fatbin prepare`", plan.name),
        (Some((_, results)), Ok(product)) => {
            write(&results, plan, &product.fatbin, &product.manifest).map(|()| Ok(product))
        }
        (None, found) => Ok(found),
    }
}

fn write(folder: &Path, plan: &Plan, fatbin: &[u8], manifest: &[u8]) -> Result<()> {
    output::update(&folder.join(format!("{}.fatbin", plan.name)), fatbin)?;
    output::update(&folder.join(format!("{}.manifest.json", plan.name)), manifest)
}

fn read(plan: &Plan) -> Result<Result<Product, Option<String>>> {
    let folder = env::crate_root().join(FOLDER);
    cargo::watch(&folder)?;
    let [manifest, fatbin] = ["manifest.json", "fatbin"].map(|extension| format!("{}.{extension}", plan.name));
    let outdated = |why: String| Ok(Err(Some(format!("{why}; run `cargo fatbin prepare`"))));
    let unreadable = |file: &str, error: &dyn std::fmt::Display| outdated(format!("{FOLDER}/{file}: {error}"));
    let mut parsed = match fs::read(folder.join(&manifest)).map(|bytes| Manifest::parse(&bytes)) {
        Ok(Ok(parsed)) => parsed,
        Ok(Err(error)) => return unreadable(&manifest, &error),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Err(None)),
        Err(error) => return unreadable(&manifest, &error),
    };
    let bytes = match fs::read(folder.join(&fatbin)) {
        Ok(bytes) if format!("{:016x}", content_id(&bytes)) == parsed.fatbin_id => bytes,
        Ok(_) => {
            return unreadable(&fatbin, &"it is not the file that the manifest describes (is it a Git LFS pointer?)");
        }
        Err(error) => return unreadable(&fatbin, &error),
    };
    let origin = parsed.origin.take().unwrap_or_default();
    let parsed_fatbin = Fatbin::parse(&bytes)?;
    let mismatch = |now: &Request| {
        let images = list(parsed_fatbin.entries().iter().map(|entry| entry.image()));
        format!("{} asks for `{}`, but it was built for `{}` ({images})", now.origin, now.text, origin.archs)
    };
    let was = |now: &Request| origin.archs.parse().is_ok_and(|before| now.list == before);
    let (declared, request) = (Request::declared(plan.archs.as_deref())?, Request::new(plan.archs.as_deref())?);

    let mut changes = changed_options(plan, &origin);
    changes.extend((!was(&declared)).then(|| mismatch(&declared)));
    changes.extend(changed_files(plan, &origin)?);
    if !changes.is_empty() {
        return outdated(changes.join(", and "));
    }
    if !was(&request) && !is_covered(plan, &request, &parsed_fatbin) {
        return Ok(Err(Some(format!("{}; unset {} to use it", mismatch(&request), request.origin))));
    }
    Ok(Ok(Product::new(bytes, parsed)))
}

fn changed_options(plan: &Plan, origin: &Origin) -> Vec<String> {
    let now = plan.describe();
    let change = |name: &String| match (origin.options.get(name), now.get(name)) {
        (Some(before), Some(now)) if before != now => {
            Some(format!("the options of {name} were {before:?} but are {now:?}"))
        }
        (None, _) => Some(format!("{name} was added")),
        (_, None) => Some(format!("{name} was removed")),
        _ => None,
    };
    BTreeSet::from_iter(now.keys().chain(origin.options.keys())).into_iter().filter_map(change).collect()
}

/// Whether a list from the environment asks for nothing that the bundle lacks.
fn is_covered(plan: &Plan, request: &Request, fatbin: &Fatbin<'_>) -> bool {
    let has = |kind, arch| {
        let is_needed = plan.inputs.iter().any(|input| input.is_built_for(arch));
        !is_needed || fatbin.entries().iter().any(|entry| (entry.kind(), entry.arch()) == (kind, arch))
    };
    let named = request.list.named();
    !request.list.has_presets()
        && named.cubins.iter().all(|&arch| has(EntryKind::Sass, arch))
        && named.ptx.iter().all(|&arch| has(EntryKind::Ptx, arch))
}

/// The user's files of one plan, by names that are the same in every checkout.
struct Tree<'a> {
    plan: &'a Plan,
    /// Longest name first.
    folders: Vec<&'a Folder>,
}

impl<'a> Tree<'a> {
    fn new(plan: &'a Plan) -> Self {
        let mut folders: Vec<_> = plan.inputs.iter().flat_map(|input| input.folders()).collect();
        folders.sort_by_key(|folder| std::cmp::Reverse(folder.name.len()));
        Self { plan, folders }
    }

    fn path(&self, name: &str) -> PathBuf {
        let within = |folder: &&Folder| Some(folder.path.join(name.strip_prefix(&folder.name)?.strip_prefix('/')?));
        self.folders.iter().find_map(within).unwrap_or_else(|| env::crate_root().join(name))
    }

    /// The file's hash. Text gets the same one whatever its line ends and byte order mark.
    fn hash(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.path(name)).ok()?;
        let is_text = !bytes.contains(&0);
        let lines = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes).split(|&byte| byte == b'\n');
        let text = || Vec::from_iter(lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line))).join(&b'\n');
        Some(if is_text { blake3::hash(&text()) } else { blake3::hash(&bytes) }.to_string())
    }

    /// The files that could be read in place of those in `origin`.
    fn lookalikes(&self, origin: &Origin, files: &Files) -> BTreeSet<String> {
        let sources = self.plan.inputs.iter().filter(|input| input.kind == InputKind::Cuda);
        let searched = sources.flat_map(|input| input.folders()).map(|folder| folder.name.as_str());
        let parents = origin.files.keys().filter_map(|name| Some(name.rsplit_once('/')?.0));
        let names = origin.files.keys().chain(&origin.probed).map(String::as_str);
        let found = lookalikes(files, &searched.chain(parents).collect(), names, |name| self.path(name));
        found.into_iter().map(|name| name.trim_start_matches("./").to_owned()).collect()
    }
}

fn changed_files(plan: &Plan, origin: &Origin) -> Result<Vec<String>> {
    let tree = Tree::new(plan);
    tree.folders.iter().try_for_each(|folder| cargo::watch(&folder.path))?;
    let mut changes = Vec::new();
    for (name, before) in &origin.files {
        cargo::watch(&tree.path(name))?;
        match tree.hash(name) {
            Some(now) if now == *before => {}
            Some(_) => changes.push(format!("{name} has changed")),
            None => changes.push(format!("{name} is missing")),
        }
    }
    let known: BTreeSet<_> = origin.files.keys().filter_map(|name| tree.path(name).canonicalize().ok()).collect();
    let is_new = |name: &String| tree.path(name).canonicalize().is_ok_and(|path| !known.contains(&path));
    let new = tree.lookalikes(origin, &Files::default()).into_iter().filter(is_new);
    changes.extend(new.map(|name| format!("{name} is new and may shadow a header")));
    Ok(changes)
}

/// Hands a freshly built bundle to `cargo fatbin prepare`, if that is running.
pub fn stage(plan: &Plan, request: &Request, product: &Product, texts: &[Text<'_>], files: &Files) -> Result<()> {
    let Some((_, results)) = task() else { return Ok(()) };
    if request.text.to_lowercase().contains("native") {
        bail!(
            "the bundle `{}` cannot be prepared for `native`, which differs between machines; list the archs",
            plan.name
        );
    }
    let mut names = BTreeSet::from_iter(plan.inputs.iter().map(|input| input.name.clone()));
    let mut probed = BTreeSet::new();
    for text in texts {
        probed.extend(text.sources.probed());
        for name in text.sources.read() {
            match text.unit.split(name) {
                Some((folder, file)) => names.insert(folder.name_of(file)),
                // A new header of the crate's could shadow the toolkit's, too.
                None => probed.insert(
                    name.rsplit_once("/include/").map_or(name.rsplit('/').next().unwrap_or(name), |pair| pair.1),
                ),
            };
        }
    }
    let tree = Tree::new(plan);
    let hashed = |names: BTreeSet<String>| {
        BTreeMap::from_iter(names.into_iter().filter_map(|name| Some((name.clone(), tree.hash(&name)?))))
    };
    let probed = probed.into_iter().map(str::to_owned).collect();
    let mut origin =
        Origin { options: plan.describe(), archs: request.text.clone(), files: hashed(names), probed, listing: None };
    origin.files.extend(hashed(tree.lookalikes(&origin, files)));
    let edited =
        texts.iter().find(|text| !text.sources.were_steady_since(std::time::SystemTime::now(), text.unit, files));
    if let Some(text) = edited {
        bail!("{} or one of its headers changed while it was being prepared; prepare it again", text.unit.input.label);
    }
    let manifest = Manifest { origin: Some(origin), ..Manifest::parse(&product.manifest)? };
    write(&results, plan, &product.fatbin, manifest.to_json().as_bytes())
}
