//! The declarations of kernels, functions and variables in PTX.
//!
//! Each function takes the tokens just after the directive that starts a declaration, reads on, and gives what the
//! declaration says.

use super::tokens::{END, Tokens};
use crate::error::Result;
use crate::{CompiledKernel, ParamSlot};

/// The kernel after `.entry`, unless it is only declared.
pub(super) fn read_kernel<'a>(tokens: &mut Tokens<'a>) -> Result<Option<CompiledKernel<'a>>> {
    let mut kernel = CompiledKernel { symbol: tokens.next(), ..Default::default() };
    if tokens.eat("(") {
        kernel.params = read_params(tokens)?;
    }
    loop {
        match tokens.next() {
            END => return Err(tokens.error("a kernel's body")),
            ";" => return Ok(None),
            "{" => break,
            ".pragma" => tokens.skip_past(";"),
            ".maxntid" => kernel.max_threads = Some(read_dimensions(tokens)?),
            ".reqntid" => kernel.required_threads = Some(read_dimensions(tokens)?),
            ".reqnctapercluster" => kernel.cluster = Some(read_dimensions(tokens)?),
            ".blocksareclusters" => kernel.grid_counts_clusters = true,
            _ => {}
        }
    }
    kernel.shared_bytes = read_body(tokens)?;
    Ok(Some(kernel))
}

/// Reads the parameters after a kernel's `(`, and lays them out one after another.
fn read_params(tokens: &mut Tokens<'_>) -> Result<Vec<ParamSlot>> {
    let mut params = Vec::new();
    let mut end = 0u32;
    while !tokens.eat(")") {
        tokens.expect(".param")?;
        let Layout { size, align } = read_variable(tokens)?;
        let too_large = || tokens.error("parameters below 4 GiB");
        let offset = end.checked_next_multiple_of(align).ok_or_else(too_large)?;
        end = offset.checked_add(size).ok_or_else(too_large)?;
        params.push(ParamSlot { offset, size, align: Some(align) });
        tokens.eat(",");
    }
    Ok(params)
}

/// Reads one to three numbers. A dimension that is left out is 1.
fn read_dimensions(tokens: &mut Tokens<'_>) -> Result<[u32; 3]> {
    let x = tokens.number()?;
    let y = if tokens.eat(",") { tokens.number()? } else { 1 };
    let z = if tokens.eat(",") { tokens.number()? } else { 1 };
    Ok([x, y, z])
}

/// The name after `.func`.
pub(super) fn read_function_name<'a>(tokens: &mut Tokens<'a>) -> &'a str {
    let has_return_value = tokens.eat("(");
    if has_return_value {
        tokens.skip_past(")");
    }
    tokens.next()
}

/// Skips from after a `{` to its closing brace, and returns the bytes of shared memory declared on the way.
pub(super) fn read_body(tokens: &mut Tokens<'_>) -> Result<u64> {
    let mut depth = 1usize;
    let mut shared_bytes = 0u64;
    let mut previous = "{";
    while depth > 0 {
        let token = tokens.next();
        match token {
            END => return Err(tokens.error("`}`")),
            "{" => depth += 1,
            "}" => depth -= 1,
            // Anywhere but at the start of a statement, `.shared` is part of an instruction.
            ".shared" if matches!(previous, ";" | "{" | "}") => {
                let Layout { size, align } = read_variable(tokens)?;
                let offset = shared_bytes.next_multiple_of(align.into());
                shared_bytes = offset + u64::from(size);
            }
            ";" => {}
            _ => tokens.skip_operands(),
        }
        previous = token;
    }
    Ok(shared_bytes)
}

/// The size and alignment of a variable, in bytes. The alignment is never 0.
struct Layout {
    size: u32,
    align: u32,
}

/// Reads `.align 8 .b8 name[16]` and the like.
fn read_variable(tokens: &mut Tokens<'_>) -> Result<Layout> {
    let mut scalar_size = 0;
    let mut lanes = 1;
    let mut stated_align = None;
    let mut is_pointer = false;
    loop {
        match tokens.next() {
            ".ptr" => is_pointer = true,
            ".align" => {
                let align = tokens.number()?;
                // After `.ptr` it is the alignment of what the pointer points to.
                if !is_pointer {
                    stated_align = Some(align);
                }
            }
            ".v2" => lanes = 2,
            ".v4" => lanes = 4,
            ".b8" | ".u8" | ".s8" => scalar_size = 1,
            ".b16" | ".u16" | ".s16" | ".f16" | ".bf16" => scalar_size = 2,
            ".b32" | ".u32" | ".s32" | ".f32" | ".f16x2" | ".bf16x2" => scalar_size = 4,
            ".b64" | ".u64" | ".s64" | ".f64" | ".texref" | ".samplerref" | ".surfref" => scalar_size = 8,
            ".b128" => scalar_size = 16,
            qualifier if qualifier.starts_with('.') => {}
            name => {
                if name == END || scalar_size == 0 {
                    return Err(tokens.error("a type and a name"));
                }
                break;
            }
        }
    }

    let element_size: u32 = scalar_size * lanes;
    let align = stated_align.unwrap_or(element_size).max(1);
    let mut size = element_size;
    while tokens.eat("[") {
        let length = read_array_length(tokens)?;
        size = size.checked_mul(length).ok_or_else(|| tokens.error("an array below 4 GiB"))?;
    }
    Ok(Layout { size, align })
}

/// Reads from after a `[` to its closing bracket. An array of unstated length counts as empty.
fn read_array_length(tokens: &mut Tokens<'_>) -> Result<u32> {
    if tokens.eat("]") {
        return Ok(0);
    }
    let length = tokens.number()?;
    tokens.expect("]")?;
    Ok(length)
}
