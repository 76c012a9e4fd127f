/* Best parameters for OpenCL kernels, written by `farm export c-header`. C99 or C++; nothing to link.
 *
 *   farm_device device = {"GPU", "NVIDIA", "SM9.0", "NVIDIA H200"};
 *   farm_value size = {"n", 1048576, NULL};
 *   const farm_record *best = farm_lookup("saxpy", "32", device, &size, 1);
 *   if (best) local_size = (size_t)farm_number(best, "WGS", 64);
 */
#ifndef FARM_DATABASE_H
#define FARM_DATABASE_H

#include <stddef.h>
#include <string.h>

/* `type` is "CPU", "GPU" or "accelerator". `architecture` is like "SM9.0" or "gfx1030". NULL is unknown. */
typedef struct {
  const char *type, *vendor, *architecture, *name;
} farm_device;

/* A parameter or a problem size: a text, or a number if `text` is NULL. */
typedef struct {
  const char *name;
  double number;
  const char *text;
} farm_value;

typedef struct {
  const farm_value *values;
  size_t count;
} farm_problem;

typedef struct {
  const char *kernel, *precision;
  farm_device device;
  const char *level; /* "device", "architecture", "vendor" or "default" */
  const farm_value *problem;
  size_t problem_count;
  const farm_value *parameters;
  size_t parameter_count;
  const char *defines; /* the parameters as #define lines, to put before the kernel's source */
  const farm_problem *fails_at; /* other problems, at which the parameters failed */
  size_t fails_at_count;
} farm_record;

/* TABLES */

static inline const farm_value *farm_value_(const farm_value *values, size_t count, const char *name) {
  for (size_t i = 0; i < count; ++i)
    if (strcmp(values[i].name, name) == 0) return &values[i];
  return NULL;
}

static inline int farm_lower_(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

/* Compares at most `limit` bytes, ignoring case and outer spaces. */
static inline int farm_same_(const char *a, const char *b, size_t limit) {
  a += strspn(a, " ");
  b += strspn(b, " ");
  for (size_t i = 0; i < limit && (*a || *b); ++i) {
    if (farm_lower_(*a ? *a : ' ') != farm_lower_(*b ? *b : ' ')) return 0;
    a += *a != 0;
    b += *b != 0;
  }
  return 1;
}

/* The product of the sizes' ratios, or a negative number if a text differs. */
static inline double farm_distance_(const farm_value *own, size_t own_count, const farm_value *problem, size_t count) {
  double distance = 1;
  for (size_t i = 0; i < count; ++i) {
    const farm_value *wanted = &problem[i];
    const farm_value *tuned = farm_value_(own, own_count, wanted->name);
    if (!tuned) {
      distance *= 1e12;
    } else if (tuned->text || wanted->text) {
      if (!tuned->text || !wanted->text || strcmp(tuned->text, wanted->text) != 0) return -1;
    } else {
      const double low = tuned->number < wanted->number ? tuned->number : wanted->number;
      const double high = tuned->number < wanted->number ? wanted->number : tuned->number;
      distance *= low > 0 ? high / low : 1 + high - low;
    }
  }
  return distance;
}

/* The record of the nearest problem, among those filed under `place`. A whole name beats a cut one. */
static inline const farm_record *farm_at_(const char *kernel, const char *precision, farm_device place,
                                          const farm_value *problem, size_t count) {
  const size_t all = (size_t)-1;
  const farm_record *best = NULL;
  double best_distance = 0;
  int best_whole = 0;
  for (size_t i = 0; i < sizeof farm_records / sizeof *farm_records; ++i) {
    const farm_record *record = &farm_records[i];
    if (strcmp(record->kernel, kernel) != 0 || strcmp(record->precision, precision) != 0 ||
        !farm_same_(record->device.type, place.type, all) ||
        !farm_same_(record->device.vendor, place.vendor, all) ||
        !farm_same_(record->device.architecture, place.architecture, all) ||
        !farm_same_(record->device.name, place.name, 50))
      continue;
    double distance = farm_distance_(record->problem, record->problem_count, problem, count);
    for (size_t j = 0; distance > 1 && j < record->fails_at_count; ++j)
      if (farm_distance_(record->fails_at[j].values, record->fails_at[j].count, problem, count) == 1) distance = -1;
    const int whole = farm_same_(record->device.name, place.name, all);
    if (distance >= 0 && (!best || whole > best_whole || (whole == best_whole && distance < best_distance))) {
      best = record;
      best_distance = distance;
      best_whole = whole;
    }
  }
  return best;
}

/* The best parameters for a kernel, or NULL. It tries the device, its architecture, its vendor and type,
 * and then the global default. Of the tuned problems it takes the nearest, or with `count` 0 the largest.
 * The vendor and the name may be the driver's own strings. */
static inline const farm_record *farm_lookup(const char *kernel, const char *precision, farm_device device,
                                             const farm_value *problem, size_t count) {
  if (!device.type) device.type = "default";
  if (!device.vendor) device.vendor = "";
  if (!device.architecture || !*device.architecture) device.architecture = "default";
  if (!device.name) device.name = "";
  if (strncmp(device.name, "pthread-", 8) == 0) device.name += 8;
  for (size_t i = 0; i < sizeof farm_vendors_ / sizeof *farm_vendors_; ++i)
    if (strcmp(device.vendor, farm_vendors_[i][0]) == 0) device.vendor = farm_vendors_[i][1];

  /* Each bit of `open` gives up one thing, the lowest first. */
  for (int open = 0; open < 16; ++open) {
    farm_device place = device;
    if (open & 1) place.name = "default";
    if (open & 2) place.architecture = "default";
    if (open & 4) place.type = place.vendor = "default";
    const farm_record *record = farm_at_(kernel, open & 8 ? "any" : precision, place, problem, count);
    if (record) return record;
  }
  return NULL;
}

/* A numeric parameter, or `fallback` if `record` is NULL or has none of that name. */
static inline double farm_number(const farm_record *record, const char *name, double fallback) {
  const farm_value *value = record ? farm_value_(record->parameters, record->parameter_count, name) : NULL;
  return value && !value->text ? value->number : fallback;
}

/* A parameter that is a text, or `fallback`. */
static inline const char *farm_text(const farm_record *record, const char *name, const char *fallback) {
  const farm_value *value = record ? farm_value_(record->parameters, record->parameter_count, name) : NULL;
  return value && value->text ? value->text : fallback;
}

#endif
