# Only microkernels get an instruction set's flags, so that the program starts on any CPU of its architecture.
function(add_kernels pattern)
  file(GLOB kernels CONFIGURE_DEPENDS ${pattern})
  target_sources(ulna_cpu PRIVATE ${kernels})
  # Sanitized, the unrolled tiles would take minutes to compile; the kernels' tests guard their buffers instead.
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all ${ULNA_UNHARDENED} -fwrapv ${ARGN})
  if(ULNA_SANITIZE MATCHES fuzzer) # Clang is quick enough with this one.
    set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=address)
  endif()
endfunction()

file(GLOB drivers CONFIGURE_DEPENDS *.c)
add_library(ulna_cpu OBJECT ${drivers})
# Its loops are left to the compiler to vectorize, and read floats as integers of their size.
set_property(SOURCE typed.c APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-strict-aliasing)
target_link_libraries(ulna_cpu PRIVATE PkgConfig::FORMATS)

# Scheduling before register allocation makes GCC spill the tiles. After it, with registers renamed, it can still
# order them for the cores that do not reorder instructions themselves, which is what the kernels are tuned for.
set(keep_order "$<$<C_COMPILER_ID:GNU>:-fno-schedule-insns;-frename-registers>")
if(ULNA_ON_x86_64)
  target_sources(ulna_cpu PRIVATE x86/detect.c)
  add_kernels(x86/avx2_*.c -mavx2 -mfma)
  set(skylake -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(x86/avx512_f32.c ${skylake})
  add_kernels(x86/skylake_elements.c ${skylake})
  add_kernels(x86/avx512_i8.c ${skylake} -mavx512vbmi -mavx512vnni)
  add_kernels(x86/avx512_elements.c ${skylake} -mavx512vbmi)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-mavx512fp16 ULNA_HAS_AVX512FP16)
  if(ULNA_HAS_AVX512FP16)
    add_kernels(x86/half_f16.c ${skylake} -mavx512fp16)
    set_property(SOURCE x86/detect.c APPEND PROPERTY COMPILE_DEFINITIONS ULNA_HAS_AVX512FP16)
  endif()
  # Without it, GCC leaves the elementwise kernels' interleaved formulas one after another.
  set_property(SOURCE x86/avx2_elements.c x86/avx512_elements.c x86/skylake_elements.c APPEND PROPERTY COMPILE_OPTIONS
               "$<$<C_COMPILER_ID:GNU>:-fschedule-insns>")
elseif(ULNA_ON_aarch64)
  target_sources(ulna_cpu PRIVATE neon/detect.c)
  add_kernels(neon/neon_*.c ${keep_order} -mtune=cortex-a53)
  add_kernels(neon/dot_*.c ${keep_order} -march=armv8.2-a+dotprod -mtune=cortex-a55)
  add_kernels(neon/a55_*.c ${keep_order} -march=armv8.2-a+dotprod -mtune=cortex-a55)
  add_kernels(neon/half_*.c ${keep_order} -march=armv8.2-a+fp16 -mtune=cortex-a55)
  add_kernels(neon/i8mm_*.c ${keep_order} -march=armv8.2-a+i8mm)
  # These have registers to spare, and only that first scheduling interleaves their formulas.
  set_property(SOURCE neon/neon_elements.c APPEND PROPERTY COMPILE_OPTIONS
               "$<$<C_COMPILER_ID:GNU>:-fschedule-insns>")
elseif(ULNA_ON_armhf)
  target_sources(ulna_cpu PRIVATE neon/detect.c)
  # NEON on Armv7 flushes denormals, so GCC uses it for float operators only under this flag. The rest of what the
  # flag would allow is taken back.
  add_kernels(neon/neon_*.c ${keep_order} -march=armv7-a -mfpu=neon -funsafe-math-optimizations -fno-associative-math
              -fno-reciprocal-math -fsigned-zeros -ftrapping-math)
else()
  target_compile_definitions(ulna_cpu PRIVATE ULNA_NO_KERNELS)
endif()
