// The CPU OpenCL runtime, which must take SPIR-V and any host pointer.
#include "driver.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <signal.h>

#include <cstring>

namespace opencl {

// The runtime replaces signal handlers, which the process must keep.
class SignalGuard {
	struct sigaction saved[32];

public:
	SignalGuard() {
		for (int signal = 1; signal < 32; signal++) sigaction(signal, nullptr, &saved[signal]);
	}
	~SignalGuard() {
		for (int signal = 1; signal < 32; signal++) sigaction(signal, &saved[signal], nullptr);
	}
};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void check(cl_int status, const char *call) {
	if (status != CL_SUCCESS) complain(std::string(call) + " gave " + std::to_string(status));
}

static bool start() {
	cl_platform_id platform;
	cl_device_svm_capabilities svm = 0;
	if (clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) ||
		clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof svm, &svm, nullptr) ||
		!(svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)) {
		complain("the first OpenCL platform has no CPU that shares all memory with the host");
		return false;
	}
	context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
	queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
	return queue;
}

void *build(const std::string &spirv, std::string &log) {
	static std::mutex building;
	std::lock_guard<std::mutex> guard(building);
	SignalGuard signals;
	static const bool started = start();
	cl_program program = started ? clCreateProgramWithIL(context, spirv.data(), spirv.size(), nullptr) : nullptr;
	if (!program) {
		log = "the OpenCL runtime does not take the module";
		return nullptr;
	}
	if (clBuildProgram(program, 1, &device, "", nullptr, nullptr) == CL_SUCCESS) return program;
	size_t size = 0;
	clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
	log.resize(size);
	clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
	clReleaseProgram(program);
	return nullptr;
}

void *create_kernel(void *program, const char *name) {
	return clCreateKernel(static_cast<cl_program>(program), name, nullptr);
}

void run(void *code, const std::vector<Arg> &args, const std::vector<uint32_t> &group_size, ze_group_count_t groups) {
	auto kernel = static_cast<cl_kernel>(code);
	for (size_t i = 0; i < args.size(); i++) {
		check(args[i].size ? clSetKernelArg(kernel, i, args[i].size, &args[i].bits)
						   : clSetKernelArgSVMPointer(kernel, i, reinterpret_cast<void *>(args[i].bits)),
			"setting an argument");
	}
	size_t local[] = {group_size[0], group_size[1], group_size[2]};
	size_t global[] = {local[0] * groups.groupCountX, local[1] * groups.groupCountY, local[2] * groups.groupCountZ};
	check(clEnqueueNDRangeKernel(queue, kernel, 3, nullptr, global, local, 0, nullptr, nullptr), "clEnqueueNDRangeKernel");
	check(clFinish(queue), "clFinish");
}

void release_kernel(void *kernel) { clReleaseKernel(static_cast<cl_kernel>(kernel)); }
void release_program(void *program) { clReleaseProgram(static_cast<cl_program>(program)); }

} // namespace opencl
