// When commands run: as late as possible, and the newest first where a list allows it.
#include "driver.h"

#include <algorithm>
#include <condition_variable>

// How many commands may wait in a list before the oldest runs unasked.
constexpr size_t backlog = 4096;

static std::condition_variable_any changed;
// gated holds the unfinished commands that wait for an event which no command signals.
static std::set<Command *> gated;

static bool is_gate(const Event *event) { return !event->signalled && !event->signaller; }

void wake() { changed.notify_all(); }

void submit(Command added, Order order) {
	static uint64_t serial;
	auto command = std::make_shared<Command>(std::move(added));
	List *list = command->list;
	command->serial = serial++;
	if (list->fence) command->after.push_back(list->fence);
	if (order.follows_all && !list->in_order) {
		for (auto &[_, earlier] : list->pending) command->after.push_back(earlier);
	}
	if (order.precedes_all || list->in_order) list->fence = command;

	command->uses.push_back(list);
	command->uses.insert(command->uses.end(), command->waits.begin(), command->waits.end());
	if (command->signal) {
		command->uses.push_back(command->signal);
		command->signal->signaller = command.get();
	}
	for (Object *object : command->uses) object->users++;
	if (std::any_of(command->waits.begin(), command->waits.end(), is_gate)) gated.insert(command.get());
	list->pending[command->serial] = command;
	if (list->pending.size() > backlog) advance(list->pending.begin()->second.get());
	wake();
}

// A command that waits for the host blocks its queue, for every list that shares it.
static bool held_back(const Command *command) {
	const List *list = command->list;
	return std::any_of(gated.begin(), gated.end(), [&](const Command *c) {
		return c->serial <= command->serial && c->list->device == list->device && c->list->ordinal == list->ordinal &&
			c->list->index == list->index && std::any_of(c->waits.begin(), c->waits.end(), is_gate);
	});
}

// prerequisite returns an unfinished command that must run first, if there is one.
static Command *prerequisite(Command *command) {
	for (Event *event : command->waits) {
		if (!event->signalled) return event->signaller;
	}
	while (!command->after.empty() && command->after.back()->done) command->after.pop_back();
	return command->after.empty() ? nullptr : command->after.back().get();
}

static void execute(Command *command) {
	std::optional<ze_kernel_timestamp_data_t> ticks;
	if (command->is_kernel) {
		ticks = timed(command->work);
	} else if (command->work) {
		command->work();
	}
	if (Event *event = command->signal) {
		event->signalled = true;
		event->signaller = nullptr;
		event->ticks = ticks;
	}
	for (Object *object : command->uses) object->users--;
	command->done = true;
	gated.erase(command);
	uint64_t serial = command->serial;
	command->list->pending.erase(serial);
	wake();
}

bool advance(Command *goal) {
	std::vector<Command *> path{goal};
	while (!path.empty() && !held_back(path.back())) {
		Command *command = path.back(), *first = prerequisite(command);
		command->visiting = true;
		if (!first) {
			path.pop_back();
			execute(command);
		} else if (first->visiting) {
			complain("commands wait for each other");
			abort();
		} else {
			path.push_back(first);
		}
	}
	for (Command *command : path) command->visiting = false;
	return path.empty();
}

ze_result_t await(uint64_t timeout, const std::function<bool()> &ready) {
	if (timeout == UINT64_MAX) {
		changed.wait(lock, ready);
		return ZE_RESULT_SUCCESS;
	}
	return changed.wait_for(lock, std::chrono::nanoseconds(timeout), ready) ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}
