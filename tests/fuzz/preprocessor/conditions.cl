#pragma once
#if defined(A) || !defined B && (1 ? -1u >> 2 : 'a' % 3) <= 0x7fffffffffffffffL
#pragma OPENCL FP_CONTRACT OFF
#elif __OPENCL_VERSION__ * 2 != ~010
#error no
#else
#warning maybe
#endif
#ifndef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma unroll (2 + 2)
