#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

template <int TileM, int TileN> struct Hopper {
    using Half = cutlass::half_t;
    using ByRows = cutlass::layout::RowMajor;
    using ByColumns = cutlass::layout::ColumnMajor;
    using Tile = cute::Shape<cute::Int<TileM>, cute::Int<TileN>, cute::_64>;
    using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;

    using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto,
        float, float, float, ByRows, 4, float, ByRows, 4, cutlass::epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
    using Stages = cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
    using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Half, ByRows, 8, Half, ByColumns, 8, float, Tile, Cluster, Stages,
        cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
    using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>;
    using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;
};

// As `ampere_gemm`, with the tensor memory accelerator and clusters of two blocks.
template <int TileM, int TileN>
cutlass::Status hopper_gemm(const __half *a, const __half *b, float *d, int m, int n, int k, cudaStream_t stream) {
    using Gemm = typename Hopper<TileM, TileN>::Gemm;
    auto stride = [](int64_t row) { return cute::make_stride(row, cute::_1{}, int64_t(0)); };
    typename Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                                       {m, n, k},
                                       {(const cutlass::half_t *)a, stride(k), (const cutlass::half_t *)b, stride(k)},
                                       {{1.0f, 0.0f}, d, stride(n), d, stride(n)}};
    cutlass::Status status = Gemm::can_implement(arguments);
    return status == cutlass::Status::kSuccess ? Gemm()(arguments, nullptr, stream) : status;
}
