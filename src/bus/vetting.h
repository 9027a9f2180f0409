/* The part of checking definitions that the loop's thread cannot do: compiling their jq programs, which takes
 * long and is for a worker process alone. */
#pragma once

#include "bus/needs.h"

struct loop;
struct vetting;

struct vetting *vetting_create(void);

/* Copies their programs. */
void vetting_add(struct vetting *vetting, const struct needs *needs);

/* False if there is nothing to do. Otherwise `done` is called once, later. */
bool vetting_start(struct vetting *vetting, struct loop *loop, void (*done)(void *context), void *context);

/* Does the work here and now instead. */
void vetting_run(struct vetting *vetting);

/* Afterwards, for needs that were added: fails with the place and the cause if a program is wrong. */
bool vetting_check(const struct vetting *vetting, const struct needs *needs, struct error *error);

/* At any time, also from `done`, which is not called afterwards. */
void vetting_free(struct vetting *vetting);
