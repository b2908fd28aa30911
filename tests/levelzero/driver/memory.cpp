// Allocations. The address of device memory is in pages that nothing can access, and
// its content is elsewhere. All content starts as junk, and lies between a margin
// and a guard page on either side.
#include "driver.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

constexpr size_t page = 4096;
constexpr char junk = '\xff'; // NaN in most float types
constexpr char margin = '\x5a';

static std::map<const char *, Allocation *> allocations; // by address
static uint64_t device_bytes;

static size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

static char *reserve(size_t size) {
	void *pages = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	require(pages != MAP_FAILED, "the host must have address space left");
	return static_cast<char *>(pages);
}

Allocation::Allocation(Context *context, Device *device, size_t size, size_t alignment)
	: Object(device ? "device memory" : "host memory", context), device(device), size(size) {
	size_t usable = round_up(size, page);
	mapped = usable + 2 * page;
	mapping = reserve(mapped);
	mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
	bytes = mapping + page + usable - round_up(size, alignment);
	std::fill(mapping + page, bytes, margin);
	std::fill(bytes, bytes + size, junk);
	std::fill(bytes + size, mapping + page + usable, margin);
	address = device ? reserve(mapped) + (bytes - mapping) : bytes;
}

Allocation::~Allocation() {
	if (device) munmap(address - (bytes - mapping), mapped);
}

void Allocation::check_margins() {
	auto intact = [](char *from, char *to) { return std::count(from, to, margin) == to - from; };
	if (!intact(mapping + page, bytes) || !intact(bytes + size, mapping + mapped - page)) {
		complain("something wrote outside an allocation of " + std::to_string(size) + " bytes");
	}
}

static Allocation *find(Context *context, const void *pointer) {
	auto address = static_cast<const char *>(pointer);
	auto next = allocations.upper_bound(address);
	if (next == allocations.begin()) return nullptr;
	Allocation *a = std::prev(next)->second;
	return a->parent == context && address < a->address + a->size ? a : nullptr;
}

Range locate(Context *context, Device *device, const void *address, size_t size) {
	Allocation *a = find(context, address);
	require(a, "an address must be in a live allocation of the list's context");
	require(!a->device || device->within(a->device), "device memory must be of the list's device");
	size_t offset = static_cast<const char *>(address) - a->address;
	require(size <= a->size - offset, "a range must end within its allocation");
	return {a, a->bytes + offset};
}

static ze_result_t allocate(ze_context_handle_t context, Device *device, size_t size, size_t alignment, void **address) {
	require(size > 0, "an allocation must not be empty");
	require((alignment & (alignment - 1)) == 0 && alignment <= page, "an alignment must be a small power of two");
	if (device && size > memory_size - device_bytes) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
	auto a = new Allocation(get<Context>(context), device, size, std::max<size_t>(alignment, 8));
	if (device) device_bytes += size;
	allocations[a->address] = a;
	*address = a->address;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t alloc_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc, size_t size,
	size_t alignment, ze_device_handle_t device, void **address) {
	require_type(desc, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
	auto relaxed = static_cast<const ze_relaxed_allocation_limits_exp_desc_t *>(desc->pNext);
	if (relaxed) require_type(relaxed, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
	bool any_size = relaxed && relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
	if (size > max_allocation && !any_size) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
	return allocate(context, get_device(device), size, alignment, address);
}

static ze_result_t alloc_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc, size_t size,
	size_t alignment, void **address) {
	require_type(desc, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
	return allocate(context, nullptr, size, alignment, address);
}

static ze_result_t free_memory(ze_context_handle_t context, void *address) {
	Allocation *a = find(get<Context>(context), address);
	require(a && a->address == address, "an address must be the start of a live allocation of the context");
	a->destroy();
	a->check_margins();
	if (a->device) device_bytes -= a->size;
	allocations.erase(a->address);
	munmap(a->mapping, a->mapped);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t alloc_properties(ze_context_handle_t context, const void *address, ze_memory_allocation_properties_t *p,
	ze_device_handle_t *device) {
	require_type(p, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
	Allocation *a = find(get<Context>(context), address);
	p->type = !a ? ZE_MEMORY_TYPE_UNKNOWN : a->device ? ZE_MEMORY_TYPE_DEVICE : ZE_MEMORY_TYPE_HOST;
	if (a && device) *device = reinterpret_cast<ze_device_handle_t>(a->device);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t address_range(ze_context_handle_t context, const void *address, void **start, size_t *size) {
	Allocation *a = find(get<Context>(context), address);
	require(a, "an address must be in a live allocation of the context");
	if (start) *start = a->address;
	if (size) *size = a->size;
	return ZE_RESULT_SUCCESS;
}

TABLE(Mem, ze_mem_dditable_t) {
	ENTRY(Mem, AllocDevice, alloc_device, before);
	ENTRY(Mem, AllocHost, alloc_host, before);
	ENTRY(Mem, Free, free_memory, never);
	ENTRY(Mem, GetAllocProperties, alloc_properties, before);
	ENTRY(Mem, GetAddressRange, address_range, before);
	return ZE_RESULT_SUCCESS;
}
