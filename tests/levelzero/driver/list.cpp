// Command lists. Only immediate ones take commands.
#include "driver.h"

#include <algorithm>
#include <cstring>

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device, const ze_command_list_desc_t *desc,
	ze_command_list_handle_t *handle) {
	require_type(desc, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
	auto list = new List(get<Context>(context), get_device(device));
	list->ordinal = desc->commandQueueGroupOrdinal;
	return give(handle, list);
}

static ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device, const ze_command_queue_desc_t *desc,
	ze_command_list_handle_t *handle) {
	require_type(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
	require(desc->ordinal <= compute_ordinal && desc->index < queue_counts[desc->ordinal], "a queue must be one of the device's");
	require(desc->mode == ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS, "a list must be asynchronous, or an append may block for good");
	auto list = new List(get<Context>(context), get_device(device));
	list->immediate = true;
	list->in_order = desc->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
	list->ordinal = desc->ordinal;
	list->index = desc->index;
	return give(handle, list);
}

static constexpr auto destroy_list = destroy<List, ze_command_list_handle_t>;

static ze_result_t reset_list(ze_command_list_handle_t handle) {
	require(get<List>(handle)->users == 0, "a list must not be reset before its commands have ended");
	return ZE_RESULT_SUCCESS;
}

static ze_result_t wait_for_list(ze_command_list_handle_t handle, uint64_t timeout) {
	List *list = get<List>(handle);
	require(list->immediate, "only an immediate list can be waited for");
	return await(timeout, [&] {
		while (!list->pending.empty() && advance(list->pending.rbegin()->second.get())) {}
		return list->pending.empty();
	});
}

static ze_result_t is_immediate(ze_command_list_handle_t list, ze_bool_t *immediate) {
	*immediate = get<List>(list)->immediate;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t list_context(ze_command_list_handle_t list, ze_context_handle_t *context) {
	return give(context, get<List>(list)->context);
}

static ze_result_t list_device(ze_command_list_handle_t list, ze_device_handle_t *device) {
	*device = reinterpret_cast<ze_device_handle_t>(get<List>(list)->device);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t list_ordinal(ze_command_list_handle_t list, uint32_t *ordinal) {
	*ordinal = get<List>(list)->ordinal;
	return ZE_RESULT_SUCCESS;
}

static Event *on_list(List *list, ze_event_handle_t handle) {
	Event *event = get<Event>(handle);
	auto &devices = event->pool->devices;
	require(event->pool->parent == list->context, "an event must be of the list's context");
	require(devices.empty() || std::any_of(devices.begin(), devices.end(), [&](Device *d) { return list->device->within(d); }),
		"an event must be visible to the list's device");
	return event;
}

// begin returns a command with no work yet.
static Command begin(ze_command_list_handle_t handle, ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
	Command command{get<List>(handle)};
	require(command.list->immediate, "the test driver runs only immediate lists");
	require((count == 0) == (waits == nullptr), "events to wait for must come with their count");
	for (uint32_t i = 0; i < count; i++) command.waits.push_back(on_list(command.list, waits[i]));
	if (signal) {
		command.signal = on_list(command.list, signal);
		require(!command.signal->signalled && !command.signal->signaller, "an event must be reset before it is used again");
	}
	return command;
}

// use returns the content of a range of memory, which the command then holds.
static char *use(Command &command, const void *address, size_t size) {
	Range range = locate(command.list->context, command.list->device, address, size);
	require(range.allocation->device || !command.signal || command.signal->signal_scope & ZE_EVENT_SCOPE_FLAG_HOST,
		"the event of a command on host memory must have the host's scope");
	command.uses.push_back(range.allocation);
	return range.bytes;
}

static ze_result_t append(Command command, Order order = {}) {
	submit(std::move(command), order);
	return ZE_RESULT_SUCCESS;
}

static ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
	return append(begin(list, signal, count, waits), {.follows_all = count == 0, .precedes_all = true});
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *dst, const void *src, size_t size,
	ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
	Command command = begin(list, signal, count, waits);
	require(size > 0, "a copy must not be empty");
	char *to = use(command, dst, size), *from = use(command, src, size);
	require(to + size <= from || from + size <= to, "the ranges of a copy must not overlap");
	command.work = [=] { memcpy(to, from, size); };
	return append(command);
}

static ze_result_t append_fill(ze_command_list_handle_t list, void *dst, const void *pattern, size_t pattern_size, size_t size,
	ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
	Command command = begin(list, signal, count, waits);
	require(size > 0, "a fill must not be empty");
	require(pattern_size == 1, "a pattern must be within maxMemoryFillPatternSize");
	char *to = use(command, dst, size);
	command.work = [=] { memset(to, *static_cast<const char *>(pattern), size); };
	return append(command);
}

static ze_result_t append_kernel(ze_command_list_handle_t list, ze_kernel_handle_t handle, const ze_group_count_t *group_count,
	ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
	Command command = begin(list, signal, count, waits);
	Kernel *kernel = get<Kernel>(handle);
	require(command.list->ordinal == compute_ordinal, "a kernel needs a list of a group that computes");
	require(kernel->module->parent == command.list->context && command.list->device->within(kernel->module->device),
		"a kernel must be of the list's context and device");
	require(!kernel->group_size.empty(), "a kernel's group size must be set");
	ze_group_count_t groups = *group_count;
	uint32_t counts[] = {groups.groupCountX, groups.groupCountY, groups.groupCountZ};
	for (int i = 0; i < 3; i++) require(counts[i] > 0 && counts[i] <= max_group_counts[i], "a launch must be within the device's limits");

	std::vector<opencl::Arg> args;
	for (size_t i = 0; i < kernel->args.size(); i++) {
		require(kernel->args[i].has_value(), "every argument of a kernel must be set");
		opencl::Arg arg{kernel->signature->sizes[i], *kernel->args[i]};
		if (arg.size == 0 && arg.bits) arg.bits = reinterpret_cast<uint64_t>(use(command, reinterpret_cast<void *>(arg.bits), 1));
		args.push_back(arg);
	}
	command.uses.push_back(kernel);
	command.is_kernel = true;
	command.work = [=, group_size = kernel->group_size] { opencl::run(kernel->code, args, group_size, groups); };
	return append(command);
}

TABLE(CommandList, ze_command_list_dditable_t) {
	ENTRY(CommandList, Create, create_list, before);
	ENTRY(CommandList, CreateImmediate, create_immediate, before);
	ENTRY(CommandList, Destroy, destroy_list, never);
	ENTRY(CommandList, Reset, reset_list, before);
	ENTRY(CommandList, AppendBarrier, append_barrier, before);
	ENTRY(CommandList, AppendMemoryCopy, append_copy, before);
	ENTRY(CommandList, AppendMemoryFill, append_fill, before);
	ENTRY(CommandList, AppendLaunchKernel, append_kernel, before);
	if (pretends("old")) return ZE_RESULT_SUCCESS;
	ENTRY(CommandList, HostSynchronize, wait_for_list, after);
	ENTRY(CommandList, IsImmediate, is_immediate, before);
	ENTRY(CommandList, GetContextHandle, list_context, before);
	ENTRY(CommandList, GetDeviceHandle, list_device, before);
	ENTRY(CommandList, GetOrdinal, list_ordinal, before);
	return ZE_RESULT_SUCCESS;
}
