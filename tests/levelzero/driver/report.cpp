// What the driver tells tests/levelzero/run, and what tests can tell the driver.
#include "driver.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iostream>

std::mutex lock;
std::set<const void *> live_objects;

// The path of this process's report with an extension, or "" if there is no folder.
static std::string report_path(const char *extension) {
	const char *folder = getenv("ZE_TEST_REPORTS");
	return folder ? std::string(folder) + "/" + std::to_string(getpid()) + extension : "";
}

// The validation layer complains to std::cerr, which go test hides if it passes.
static const bool redirected = [] {
	std::string path = report_path(".log");
	if (!path.empty()) std::cerr.rdbuf((new std::ofstream(path, std::ios::app))->rdbuf());
	return true;
}();

void complain(const std::string &text) {
	std::cerr << "test driver: " << text << std::endl;
}

static std::map<std::string, long> live_counts;

// A Go program runs no exit handlers, so the counts are on file at all times.
void count_live(const char *kind, int change) {
	live_counts[kind] += change;
	std::string text;
	for (auto &[name, count] : live_counts) {
		if (count) text += name + ": " + std::to_string(count) + "\n";
	}
	text.resize(256, '\n');
	static const int file = open(report_path(".live").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (file >= 0 && pwrite(file, text.data(), text.size(), 0) < 0) complain("cannot write the report");
}

Object::Object(const char *kind, Object *parent) : kind(kind), parent(parent) {
	if (parent) parent->children++;
	live_objects.insert(this);
	count_live(kind, 1);
}

void Object::destroy() {
	require(children == 0, "what was made from an object must be destroyed before it");
	require(users == 0, "an object must outlive the commands that use it");
	if (parent) parent->children--;
	live_objects.erase(this);
	count_live(kind, -1);

	constexpr size_t quarantine = 4096;
	static std::deque<Object *> destroyed;
	destroyed.push_back(this);
	if (destroyed.size() > quarantine) {
		delete destroyed.front();
		destroyed.pop_front();
	}
}

bool pretends(const char *kind) {
	const char *wanted = getenv("ZE_TEST_DRIVER");
	return wanted && strcmp(wanted, kind) == 0;
}

static struct {
	std::string name;
	long skip;
	ze_result_t result;
} failure;

ze_result_t injected_failure(const char *name) {
	if (!failure.result || (!failure.name.empty() && failure.name != name) || failure.skip-- > 0) return ZE_RESULT_SUCCESS;
	ze_result_t result = failure.result;
	failure = {};
	return result;
}

// zeTestFail makes one call fail, after skip more have passed: of the named function,
// or of any that neither destroys nor frees if the name is empty. It returns whether
// the failure before it was still to come.
extern "C" ZE_DLLEXPORT bool zeTestFail(const char *name, long skip, ze_result_t result) {
	std::lock_guard<std::mutex> guard(lock);
	bool waiting = failure.result;
	failure = {name, skip, result};
	return waiting;
}

// zeTestLive counts the live objects of a kind, or all if the kind is empty.
extern "C" ZE_DLLEXPORT long zeTestLive(const char *kind) {
	std::lock_guard<std::mutex> guard(lock);
	return *kind ? live_counts[kind] : live_objects.size();
}
