/* scratch.h - cmocka's setup and teardown for tests that work in an empty directory. */
#pragma once

int scratch_enter(void **state);
int scratch_leave(void **state);
