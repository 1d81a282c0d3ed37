// This is included beside the bindings `ops`: here, and in a scratch crate that has a fake CUDA runtime.

/// Sends values of every kind through `kernels/host/values.cpp`, both by the typed functions and by the raw ones.
pub fn check_values(stream: &cuda_rt::cudarc::driver::CudaStream) -> cuda_rt::Result<()> {
    use cuda_rt::Host;

    macro_rules! both_give {
        ($function:ident($($argument:expr),*), $expected:expr) => {
            // SAFETY: the functions only compute with their arguments.
            let (typed, raw) = unsafe { (ops::$function(stream, $($argument),*)?, ops::raw::$function($($argument),*)) };
            assert_eq!([typed, raw], [$expected; 2]);
        };
    }
    unsafe extern "C" fn negate(x: i32, _state: *mut std::ffi::c_void) -> i32 {
        -x
    }

    both_give!(mixed(ops::Mixed { a: 1.0, b: 2, c: 3.0 }, 0.5), ops::Mixed { a: 1.5, b: 3, c: 5.0 });
    let nested = |a, x, y| ops::Nested { a, b: ops::float2 { x, y } };
    both_give!(nested(1, nested(1.0, 2.0, 3.0)), nested(2.0, 3.0, 4.0));
    both_give!(derived(ops::Derived { x: 1.0, y: [1.0, 1.0] }), ops::Derived { x: 2.0, y: [3.0, 4.0] });
    let vector = |[x, y, z, w]: [f32; 4]| ops::float4 { x, y, z, w };
    both_give!(reversed(vector([1.0, 2.0, 3.0, 4.0])), vector([4.0, 3.0, 2.0, 1.0]));
    let large = |tag, last| ops::Large { tag, values: [1., 1., 1., 1., 1., 1., 1., 1., last], ..Default::default() };
    both_give!(large(large(5, 1.0), -2), large(3, -1.0));
    both_give!(of_bits(ops::Bits { bytes_at_0: [3, 0, 0, 0], f: 0.5 }), 3.5);
    both_give!(of_word(ops::Word { bytes: [1, 2, 0, 0] }), 0x201);
    both_give!(other_mode(ops::Mode::Add), ops::Mode(200));
    both_give!(wide(1, 1 << 100), (1 << 100) + 1);
    both_give!(many(-1, 60000, true, 4, 5, -6, 7, 0.5, 0.25, 10), 60020.75);
    both_give!(apply(Some(negate), 7), -7);
    both_give!(twice(1.25), 2.5);
    both_give!(from_c(&raw const *Box::new(ops::Pair { class: true, new: 9 })), 9);

    let values = [1, 2, 3];
    let mut total = 0;
    // SAFETY: the count is the slice's, and the variadic function gets as many numbers as it is told.
    unsafe {
        ops::sum(stream, Host(&values[..]), values.len(), Host(&mut total))?;
        assert_eq!(total, 6);
        ops::sum(stream, values.as_ptr(), 2, &raw mut total)?;
        assert_eq!(total, 3);
        assert_eq!(ops::raw::sum_of(2, 20, 22), 42);
    }
    Ok(())
}
