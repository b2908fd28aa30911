// Events, their pools and timestamps.
#include "driver.h"

#include <chrono>

// How often the host may ask about an event before its command runs.
constexpr int patience = 64;

constexpr uint64_t timestamp_mask = (1ull << timestamp_bits) - 1;

// The counter moves only during kernels, and wraps in the first.
static uint64_t counter = timestamp_mask, fixed_ticks;

// zeTestClock sets the counter to so many ticks before it wraps, and what each kernel
// takes from now on. With 0, a kernel takes its real time.
extern "C" ZE_DLLEXPORT void zeTestClock(uint64_t before_wrap, uint64_t per_kernel) {
	std::lock_guard<std::mutex> guard(lock);
	counter = timestamp_mask + 1 - before_wrap;
	fixed_ticks = per_kernel;
}

ze_kernel_timestamp_data_t timed(const std::function<void()> &kernel) {
	auto began = std::chrono::steady_clock::now();
	kernel();
	std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
	uint64_t start = counter;
	counter += fixed_ticks ? fixed_ticks : 1 + uint64_t(took.count() * ticks_per_second);
	// The bits that are not valid hold junk.
	return {(start & timestamp_mask) | 0x5ull << timestamp_bits, (counter & timestamp_mask) | 0x3ull << timestamp_bits};
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *desc, uint32_t count,
	ze_device_handle_t *handles, ze_event_pool_handle_t *handle) {
	require_type(desc, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
	require(desc->count > 0, "a pool must not be empty");
	std::vector<Device *> devices;
	for (uint32_t i = 0; i < count; i++) devices.push_back(get_device(handles[i]));
	auto pool = new Pool(get<Context>(context));
	pool->flags = desc->flags;
	pool->devices = devices;
	pool->taken.resize(desc->count);
	return give(handle, pool);
}

static constexpr auto destroy_pool = destroy<Pool, ze_event_pool_handle_t>;

static ze_result_t pool_context(ze_event_pool_handle_t pool, ze_context_handle_t *context) {
	return give(context, get<Pool>(pool)->parent);
}

static ze_result_t pool_flags(ze_event_pool_handle_t pool, ze_event_pool_flags_t *flags) {
	*flags = get<Pool>(pool)->flags;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t create_event(ze_event_pool_handle_t pool_handle, const ze_event_desc_t *desc, ze_event_handle_t *handle) {
	Pool *pool = get<Pool>(pool_handle);
	require_type(desc, ZE_STRUCTURE_TYPE_EVENT_DESC);
	require(desc->index < pool->taken.size() && !pool->taken[desc->index], "an event must have a free place in its pool");
	pool->taken[desc->index] = true;
	auto event = new Event(pool);
	event->index = desc->index;
	event->signal_scope = desc->signal;
	return give(handle, event);
}

static ze_result_t destroy_event(ze_event_handle_t handle) {
	Event *event = get<Event>(handle);
	event->destroy();
	event->pool->taken[event->index] = false;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t event_pool(ze_event_handle_t event, ze_event_pool_handle_t *pool) {
	return give(pool, get<Event>(event)->pool);
}

static Event *on_host(ze_event_handle_t handle) {
	Event *event = get<Event>(handle);
	require(event->pool->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE, "the host may only use events that are visible to it");
	return event;
}

static ze_result_t signal_event(ze_event_handle_t handle) {
	Event *event = on_host(handle);
	require(!event->signaller, "the host must not signal an event that a command will");
	event->signalled = true;
	wake();
	return ZE_RESULT_SUCCESS;
}

static ze_result_t reset_event(ze_event_handle_t handle) {
	Event *event = on_host(handle);
	require(event->users == 0, "an event must not be reset while a command signals it or waits for it");
	event->signalled = false;
	event->polls = 0;
	event->ticks.reset();
	return ZE_RESULT_SUCCESS;
}

static ze_result_t wait_for_event(ze_event_handle_t handle, uint64_t timeout) {
	Event *event = on_host(handle);
	return await(timeout, [&] { return event->signalled || (event->signaller && advance(event->signaller)); });
}

static ze_result_t query_event(ze_event_handle_t handle) {
	Event *event = on_host(handle);
	if (event->signaller && (++event->polls > patience || failing)) advance(event->signaller);
	return event->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t query_timestamps(ze_event_handle_t handle, ze_kernel_timestamp_result_t *result) {
	Event *event = on_host(handle);
	require(event->pool->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, "an event's pool must keep timestamps");
	if (!event->signalled) return ZE_RESULT_NOT_READY;
	require(event->ticks.has_value(), "only an event that a kernel signalled has timestamps");
	*result = {*event->ticks, *event->ticks};
	return ZE_RESULT_SUCCESS;
}

TABLE(EventPool, ze_event_pool_dditable_t) {
	ENTRY(EventPool, Create, create_pool, before);
	ENTRY(EventPool, Destroy, destroy_pool, never);
	ENTRY(EventPool, GetContextHandle, pool_context, before);
	ENTRY(EventPool, GetFlags, pool_flags, before);
	return ZE_RESULT_SUCCESS;
}

TABLE(Event, ze_event_dditable_t) {
	ENTRY(Event, Create, create_event, before);
	ENTRY(Event, Destroy, destroy_event, never);
	ENTRY(Event, GetEventPool, event_pool, before);
	ENTRY(Event, HostSignal, signal_event, before);
	ENTRY(Event, HostReset, reset_event, before);
	ENTRY(Event, HostSynchronize, wait_for_event, after);
	ENTRY(Event, QueryStatus, query_event, after);
	ENTRY(Event, QueryKernelTimestamp, query_timestamps, before);
	return ZE_RESULT_SUCCESS;
}
