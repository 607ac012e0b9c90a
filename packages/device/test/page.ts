// Runs in the browser: the built package, as a bundler gives it to an app.
import * as core from '@tensorcat/core';
import * as toolkit from '@tensorcat/core/toolkit';
import * as device from '@tensorcat/device';
import * as dla from '@tensorcat/device/dla';
import * as webgpu from '@tensorcat/device/webgpu';

Object.assign(globalThis, { tensorcat: { ...core, ...toolkit, ...device, ...dla, ...webgpu } });
