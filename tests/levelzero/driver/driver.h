// A Level Zero driver for tests, which runs SPIR-V on a CPU OpenCL runtime. Where
// the specification leaves a driver free, it chooses what is least convenient.
// ../README.md lists those choices.
#pragma once

#include <level_zero/ze_ddi.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

// report.cpp

// Mistake is thrown at a call that breaks a rule of the specification.
struct Mistake {
	std::string rule;
};

inline void require(bool holds, const char *rule) {
	if (!holds) throw Mistake{rule};
}

void complain(const std::string &text);
void count_live(const char *kind, int change);

// lock guards all state. A call holds it unless it waits or compiles.
extern std::mutex lock;

// When says whether a test can make a call fail, and whether it has run by then.
enum class When { never, before, after };

ze_result_t injected_failure(const char *name);
// failing says that the call in progress will report a failure.
inline thread_local bool failing;

// Entry<f, when>::call is f as an entry point of the driver.
template <auto f, When when> struct Entry;
template <typename... Args, ze_result_t (*f)(Args...), When when> struct Entry<f, when> {
	static inline const char *name;
	static ze_result_t call(Args... args) {
		std::lock_guard<std::mutex> guard(lock);
		ze_result_t failure = when == When::never ? ZE_RESULT_SUCCESS : injected_failure(name);
		if (failure && when == When::before) return failure;
		failing = failure;
		try {
			ze_result_t result = f(args...);
			return failure ? failure : result;
		} catch (const Mistake &mistake) {
			complain(std::string(name) + ": " + mistake.rule);
			return ZE_RESULT_ERROR_INVALID_ARGUMENT;
		}
	}
};

// TABLE defines the function from which the loader takes a table of entry points,
// and ENTRY sets one of them.
#define TABLE(Class, type) extern "C" ZE_DLLEXPORT ze_result_t zeGet##Class##ProcAddrTable(ze_api_version_t, type *table)
#define ENTRY(Class, Name, f, when) \
	(Entry<f, When::when>::name = "ze" #Class #Name, table->pfn##Name = Entry<f, When::when>::call)

// pretends tells whether $ZE_TEST_DRIVER asks for a kind of driver.
bool pretends(const char *kind);

// Object is what a handle points to. It is freed only after thousands more have been
// destroyed, so that a stale handle shows and yet a long run takes bounded memory.
struct Object {
	Object(const char *kind, Object *parent);
	virtual ~Object() = default;
	// destroy requires that the object has no children and no users.
	void destroy();

	const char *kind;
	Object *parent;
	int children = 0;
	int users = 0; // unfinished commands
};

extern std::set<const void *> live_objects;

template <typename T> T *get(void *handle) {
	T *object = live_objects.count(handle) ? dynamic_cast<T *>(static_cast<Object *>(handle)) : nullptr;
	require(object, "a handle must be of a live object of the right kind");
	return object;
}

template <typename Handle> ze_result_t give(Handle *handle, Object *object) {
	*handle = reinterpret_cast<Handle>(object);
	return ZE_RESULT_SUCCESS;
}

template <typename T, typename Handle> ze_result_t destroy(Handle handle) {
	get<T>(handle)->destroy();
	return ZE_RESULT_SUCCESS;
}

template <typename T> void require_type(const T *s, ze_structure_type_t stype) {
	require(s && s->stype == stype, "a struct must have the right stype");
}

// device.cpp

struct Device {
	const char *name;
	bool integrated;
	Device *parent;
	// within tells whether this device may use what was made for owner.
	bool within(const Device *owner) const { return this == owner || parent == owner; }
};

Device *get_device(ze_device_handle_t);

struct Context : Object {
	Context() : Object("context", nullptr) {}
};

constexpr uint32_t copy_ordinal = 0, compute_ordinal = 1, queue_counts[] = {1, 4};
constexpr uint64_t memory_size = 6ull << 30, max_allocation = 2ull << 30;
constexpr uint32_t max_group_size = 512, max_group_counts[] = {0x7fffffff, 0xffff, 0xffff};
constexpr uint64_t ticks_per_second = 19200000, timestamp_bits = 28;

// memory.cpp

struct Allocation : Object {
	Allocation(Context *, Device *, size_t size, size_t alignment);
	~Allocation();
	// check_margins complains of a write just outside the allocation.
	void check_margins();

	Device *device; // null for host memory
	size_t size;
	char *address; // as the application knows it
	char *bytes;   // where the content is
	char *mapping;
	size_t mapped;
};

// Range is a part of an allocation.
struct Range {
	Allocation *allocation;
	char *bytes;
};

Range locate(Context *, Device *, const void *address, size_t size);

// module.cpp

struct Signature {
	std::vector<size_t> sizes; // of the arguments, and 0 for a pointer
	std::vector<uint32_t> group_size;
};

struct Module : Object {
	Module(Context *context, Device *device) : Object("module", context), device(device) {}
	Device *device;
	std::string spirv;
	std::map<std::string, Signature> kernels;
	void *program = nullptr;
};

struct Kernel : Object {
	explicit Kernel(Module *module) : Object("kernel", module), module(module) {}
	Module *module;
	const Signature *signature;
	void *code;
	std::vector<std::optional<uint64_t>> args;
	std::vector<uint32_t> group_size;
};

// opencl.cpp

namespace opencl {
struct Arg {
	size_t size; // 0 for a pointer
	uint64_t bits;
};

// build returns null if it fails. It needs no lock.
void *build(const std::string &spirv, std::string &log);
void *create_kernel(void *program, const char *name);
void run(void *kernel, const std::vector<Arg> &, const std::vector<uint32_t> &group_size, ze_group_count_t);
void release_kernel(void *);
void release_program(void *);
} // namespace opencl

// event.cpp

struct Pool : Object {
	explicit Pool(Context *context) : Object("event pool", context) {}
	ze_event_pool_flags_t flags;
	std::vector<Device *> devices; // empty for all
	std::vector<bool> taken;
};

struct Command;

struct Event : Object {
	explicit Event(Pool *pool) : Object("event", pool), pool(pool) {}
	Pool *pool;
	uint32_t index;
	ze_event_scope_flags_t signal_scope;
	bool signalled = false;
	Command *signaller = nullptr; // while that is unfinished
	int polls = 0;
	std::optional<ze_kernel_timestamp_data_t> ticks;
};

// timed runs a kernel, and returns the readings of the device's counter.
ze_kernel_timestamp_data_t timed(const std::function<void()> &kernel);

// schedule.cpp

struct List;

struct Command {
	List *list;
	uint64_t serial;
	std::vector<std::shared_ptr<Command>> after;
	std::vector<Event *> waits;
	Event *signal = nullptr;
	std::vector<Object *> uses;
	std::function<void()> work;
	bool is_kernel = false, done = false, visiting = false;
};

struct List : Object {
	List(Context *context, Device *device) : Object("command list", context), context(context), device(device) {}
	Context *context;
	Device *device;
	uint32_t ordinal = 0, index = 0;
	bool immediate = false, in_order = false;
	std::map<uint64_t, std::shared_ptr<Command>> pending; // by serial
	std::shared_ptr<Command> fence;                       // which every later command follows
};

// Order says what a command follows and precedes in a list that is out of order.
struct Order {
	bool follows_all = false, precedes_all = false;
};

void submit(Command, Order);
// advance runs a command and what it must follow, unless one of them is held back.
bool advance(Command *);
// await returns when ready holds, or when timeout nanoseconds have passed.
ze_result_t await(uint64_t timeout, const std::function<bool()> &ready);
void wake();
