//! Every file in `corpus/` reads as cuobjdump reads it.

use cuda_image::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

mod common;

fn entry_json(found: &Found<'_>, entry: &Entry<'_>) -> Value {
    let data = (entry.kind() != EntryKind::LtoIr).then(|| entry.data().unwrap());
    let flags = entry.flags();
    json!({
        "kind": match entry.kind() {
            EntryKind::Sass => "elf",
            EntryKind::Ptx => "ptx",
            EntryKind::LtoIr => "nvvm",
            EntryKind::Other(0x40) => "relocatable ptx",
            other => panic!("{other}"),
        },
        "arch": entry.arch().number(),
        "suffix": entry.arch().suffix().as_str(),
        "version": [entry.version().major, entry.version().minor],
        "host": flags.host().map(|host| format!("{host:?}").to_lowercase()),
        "address_size": if flags.is_64_bit() { 64 } else { 32 },
        "compressed": flags.compression() != Compression::None,
        "debug": flags.has_debug_info(),
        "identifier": entry.identifier(),
        "options": entry.options(),
        "member": found.member,
        "concat_group": entry.group(),
        "size": data.as_ref().map(|data| data.len()),
        "sha256": data.map(|data| format!("{:x}", Sha256::digest(data))),
    })
}

fn kernel_json(kernel: &CompiledKernel<'_>) -> (String, Value) {
    let value = json!({
        "params": kernel.params.iter().map(|p| json!({"offset": p.offset, "size": p.size})).collect::<Value>(),
        "param_bytes": kernel.params.last().map_or(0, |p| p.offset + p.size),
        "max_threads": kernel.max_threads,
        "cluster_dims": kernel.cluster,
        "registers": kernel.registers,
        "shared_section_bytes": kernel.shared_bytes + kernel.reserved_shared_bytes,
    });
    (kernel.symbol.to_owned(), value)
}

#[test]
fn every_file_matches_its_expectation() {
    let files = common::corpus();
    assert_eq!(files.len(), 37);
    for (name, bytes) in files {
        let mut actual = if name.ends_with(".cubin") {
            let cubin = Cubin::parse(&bytes).unwrap();
            assert_eq!(cubin.toolkit().unwrap().to_string(), name[2..6], "{name}");
            assert_eq!(cubin.arch().suffix() == Suffix::Family, name.contains("100f"), "{name}");
            json!({
                "elf_type": if cubin.is_relocatable() { "ET_REL" } else { "ET_EXEC" },
                "abi": cubin.abi_version(),
                "arch": cubin.arch().number(),
                // cuobjdump does not show a cubin's `f`.
                "suffix": cubin.arch().suffix().as_str().replace('f', ""),
                "kernels": Value::Object(cubin.kernels().iter().map(kernel_json).collect()),
            })
        } else {
            let found = find_fatbins(&bytes).unwrap();
            let entries = found.iter().flat_map(|f| f.fatbin.entries().iter().map(move |entry| entry_json(f, entry)));
            json!({ "entries": entries.collect::<Value>() })
        };
        actual["file"] = json!(name);
        actual["sha256"] = json!(format!("{:x}", Sha256::digest(&bytes)));
        let expected: Value = serde_json::from_slice(&common::read(&format!("{name}.expected.json"))).unwrap();
        assert_eq!(actual, expected, "{name}");
    }
}

#[test]
fn ptx_agrees_with_the_cubin_beside_it() {
    for name in ["cu12.4-default.fatbin", "cu13.0-zstd.fatbin", "cu13.5-default.fatbin", "cu13.0-debug.fatbin"] {
        let bytes = common::read(name);
        let fatbin = Fatbin::parse(&bytes).unwrap();
        let [cubin, text] = [0, 1].map(|index| fatbin.entries()[index].data().unwrap());
        let (cubin, ptx) = (Cubin::parse(&cubin).unwrap(), Ptx::parse(&text).unwrap());
        assert_eq!((ptx.arch(), ptx.version()), (cubin.arch(), fatbin.entries()[1].version()));
        let summary = |k: &CompiledKernel<'_>| {
            let params: Vec<_> = k.params.iter().map(|p| (p.offset, p.size)).collect();
            (k.symbol.to_owned(), params, k.max_threads, k.shared_bytes)
        };
        assert!(ptx.kernels().iter().map(summary).eq(cubin.kernels().iter().map(summary)), "{name}");
    }
}

#[test]
fn ptx_as_editors_save_it() {
    let clean = ".version 8.0\n.target sm_90a, debug\n.extern .func (.param .b32 r) twice(.param .b32 x);\n\
        .visible .entry k(.param .u64 .ptr .align 1 p, .param .align 16 .b8 s[32]) .reqntid 32, 2\n\
        .reqnctapercluster 2, 1, 1 { { ret; } }\n";
    let saved = format!("\u{feff}// größe {{\n/* .entry */{}\0", clean.replace('\n', "\r\n"));
    let (clean, saved) = (Ptx::parse(clean.as_bytes()).unwrap(), Ptx::parse(saved.as_bytes()).unwrap());
    assert_eq!(clean.kernels(), saved.kernels());
    assert!(saved.to_ascii().is_ascii());
    let kernel = &saved.kernels()[0];
    let params: Vec<_> = kernel.params.iter().map(|p| (p.offset, p.size, p.align)).collect();
    assert_eq!(params, [(0, 8, Some(8)), (16, 32, Some(16))]);
    assert_eq!((kernel.required_threads, kernel.cluster), (Some([32, 2, 1]), Some([2, 1, 1])));
    assert_eq!(saved.external_functions(), ["twice"]);
}

#[test]
fn variables_and_flags() {
    let bytes = common::read("cu13.0-meta-sm_90a.cubin");
    let cubin = Cubin::parse(&bytes).unwrap();
    let mut variables: Vec<_> = cubin.variables().iter().map(|v| (v.symbol, v.size)).collect();
    variables.sort();
    assert_eq!(variables, [("counter", 4), ("table", 16)]);

    let mut bytes = common::read("cu13.0-none.fatbin");
    for (bits, host, producer) in [(0x25, Host::Mac, true), (0x41, Host::Windows, false)] {
        bytes[16 + 0x28] = bits;
        let flags = Fatbin::parse(&bytes).unwrap().entries()[0].flags();
        assert_eq!((flags.host(), flags.is_cuda_producer()), (Some(host), producer));
    }
}
